#include "move.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "comm.h"
#include "openmpi.h"

enum {
    /* Beyond this many, messages stay in the library, and come out in its own order. In Open MPI that goes round the
     * sources, and to hold a message doubles its memory. MPICH's does not, and it costs little; but each takes a
     * request, of which MPICH 5 has at least 2^19, and MPICH 4 half as many. */
    MOST_HELD = MPI_VERSION >= 5 && !IS_OPEN_MPI ? 500000 : 1 << 16,
    MOMENT_NANOSECONDS = 20000,

    /* The default read-ahead is this fraction of the process's memory, which is measured every so many messages. */
    READ_AHEAD_DIVISOR = 10,
    MEASURED_EVERY = 4096,

    /* Calls that name their source time the library's search now and then. One that is slow several times over is
     * behind a long queue, and not merely interrupted. */
    CLOCK_EVERY = 32,
    TIMED_EVERY_NANOSECONDS = 5000000,
    SLOW_NANOSECONDS = 2000,
    SLOW_TIMES = 3,
};

/* Each poll reads this, and nothing here needs it to be better than a factor of two. */
static int64_t nanoseconds(void) {
#ifdef __x86_64__
    return (int64_t)(__builtin_ia32_rdtsc() / 3);
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
#endif
}

static bool asserted(MPI_Info hints, const char *key) {
    char value[8] = "";
    int present = 0;
    library.Info_get(hints, key, sizeof value - 1, value, &present);
    return present && strcmp(value, "true") == 0;
}

/* The program may have promised the library not to use a wildcard, and then we must not either. */
static void read_hints(struct comm *c) {
    MPI_Info hints;
    c->mover.hints_read = true;
    if (library.Comm_get_info(c->handle, &hints) == MPI_SUCCESS) {
        c->mover.no_any_source = asserted(hints, "mpi_assert_no_any_source");
        c->mover.no_any_tag = asserted(hints, "mpi_assert_no_any_tag");
        library.Info_free(&hints);
    }
}

static int64_t read_ahead(void) {
    struct rusage usage = {0};
    if (process.read_ahead >= 0)
        return process.read_ahead;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024 / READ_AHEAD_DIVISOR;
}

static bool may_move(struct comm *c) {
    if (c->freed || c->mover.suspended > 0)
        return false;
    if (!c->mover.hints_read)
        read_hints(c);
    return !c->mover.no_any_source;
}

enum outcome { MOVED, MISSED, REFUSED };

struct tally {
    int messages;
    uint64_t sources; /* a bit for each, modulo 64 */
};

static enum outcome move_one(struct comm *c, int tag, struct tally *moved) {
    struct mover *m = &c->mover;
    if (c->unexpected.count == MOST_HELD)
        return REFUSED;
    int found = 0;
    MPI_Message message;
    MPI_Status status = {0}; /* MPICH leaves the bit for MPI_Test_cancelled as it finds it */
    /* If there is nothing to do, our first probe stands for the program's, and may give up the core as that would. */
    allow_yield(moved->messages == 0 && (m->idle || c->unexpected.count == 0));
    int result =
        library.Improbe(MPI_ANY_SOURCE, m->no_any_tag ? tag : MPI_ANY_TAG, c->handle, &found, &message, &status);
    allow_yield(true);
    if (result != MPI_SUCCESS || !found)
        return result == MPI_SUCCESS ? MISSED : REFUSED;
    if (m->arrivals++ % MEASURED_EVERY == 0)
        m->read_ahead = read_ahead();
    hold(c, message, &status);
    moved->messages++;
    moved->sources |= UINT64_C(1) << (unsigned)status.MPI_SOURCE % 64;
    return MOVED;
}

static bool flooded(const struct comm *c) { return c->unexpected.memory > c->mover.read_ahead; }

static bool move_messages(struct comm *c, int tag, int64_t now) {
    struct mover *m = &c->mover;
    if (!may_move(c))
        return false;
    bool was_flooded = flooded(c);
    bool polling = m->idle && now - m->quiet_at < MOMENT_NANOSECONDS;
    struct tally moved = {0};
    enum outcome outcome = move_one(c, tag, &moved);
    m->debt = 0;
    if (outcome == MISSED && m->missed)
        m->quiet_at = m->moved_at;
    m->missed = outcome == MISSED;
    m->in_a_row = now - m->moved_at < MOMENT_NANOSECONDS;
    m->moved_at = now;
    if (outcome != MOVED)
        return outcome == MISSED;
    if (polling)
        return false;

    /* A miss leaves behind what it has read. A rank that has fallen behind reads on, so that it sees every sender. */
    for (int at_last_miss = 0; outcome != REFUSED; outcome = move_one(c, tag, &moved)) {
        if (outcome == MISSED && (moved.messages == at_last_miss || m->idle || flooded(c)))
            break;
        if (outcome == MISSED)
            at_last_miss = moved.messages;
    }
    int sources = __builtin_popcountll(moved.sources);
    int most_read = READ_PER_SOURCE * sources;
    m->debt = !was_flooded ? sources : moved.messages < most_read ? moved.messages : most_read;
    m->due = was_flooded ? INT64_MAX : now + MOMENT_NANOSECONDS;
    return m->missed = outcome == MISSED;
}

/* With no answer there is no reason to put a move off. And a receive is about to be matched in the library, among
 * whatever the last miss has read, which after a pause may be a backlog. */
bool move_again(struct comm *c, int tag, bool receiving, bool *complete) {
    if (*complete && (!receiving || c->mover.in_a_row))
        return false;
    int before = c->unexpected.count;
    *complete = move_messages(c, tag, nanoseconds());
    return c->unexpected.count > before;
}

static bool search_is_slow(const struct comm *c, int source, int tag) {
    bool slow = !c->freed && c->unexpected.count < MOST_HELD;
    allow_yield(false);
    for (int i = 0; slow && i < SLOW_TIMES; i++) {
        int found = 0;
        int64_t start = nanoseconds();
        slow = library.Iprobe(source, tag, c->handle, &found, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
               nanoseconds() - start > SLOW_NANOSECONDS;
    }
    allow_yield(true);
    return slow;
}

/* A call that names its source has no choice to make, and moves messages only to get out from behind a long queue. */
bool prepare(struct comm *c, int source, int tag) {
    struct mover *m = &c->mover;
    if (process.observes)
        return false;
    if (source == MPI_ANY_SOURCE) {
        int64_t now = nanoseconds();
        return (m->debt == 0 || now > m->due) && move_messages(c, tag, now);
    }
    if (m->directed++ % CLOCK_EVERY != 0 || nanoseconds() < m->next_timing)
        return false;
    if (search_is_slow(c, source, tag))
        move_messages(c, tag, nanoseconds());
    m->next_timing = nanoseconds() + TIMED_EVERY_NANOSECONDS;
    return false;
}
