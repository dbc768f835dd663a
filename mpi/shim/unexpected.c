#include "unexpected.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "comm.h"
#include "fail.h"
#include "openmpi.h"

enum {
    /* Beyond this many, messages stay in the library, and come out in its own order. */
    MOST_HELD = 1 << 16,
    /* What a library keeps for a message: its records, and the payload up to about the eager limit. */
    RECORD_BYTES = IS_OPEN_MPI ? 2048 : 5120,
    EAGER_BYTES = 8192,
    /* The most that either library reads from one source when a probe misses. */
    READ_PER_SOURCE = 64,
    /* By default, held messages may take this fraction of the process's memory before we stop reading ahead. */
    READ_AHEAD_DIVISOR = 10,
    MEASURED_EVERY = 4096,

    /* One in so many calls that name their source times the library's search. One that is slow several times over is
     * behind a long queue, and not merely interrupted. */
    TIMED_EVERY = 256,
    SLOW_NANOSECONDS = 2000,
    SLOW_TIMES = 3,
};

static bool asserted(MPI_Info hints, const char *key) {
    char value[8] = "";
    int present = 0;
    library.Info_get(hints, key, sizeof value - 1, value, &present);
    return present && strcmp(value, "true") == 0;
}

/* The program may have promised the library not to use a wildcard, and then we must not either. */
static void read_hints(struct comm *c) {
    MPI_Info hints;
    c->unexpected.hints_read = true;
    if (library.Comm_get_info(c->handle, &hints) == MPI_SUCCESS) {
        c->unexpected.no_any_source = asserted(hints, "mpi_assert_no_any_source");
        c->unexpected.no_any_tag = asserted(hints, "mpi_assert_no_any_tag");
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

static void hold(struct comm *c, MPI_Message message, const MPI_Status *status) {
    struct unexpected *u = &c->unexpected;
    struct event arrival = message_event(EVENT_ARRIVE, status);
    struct held *m = allocate(sizeof *m);
    m->message = message;
    m->status = *status;
    m->memory = RECORD_BYTES + (int)(arrival.size < EAGER_BYTES ? arrival.size : EAGER_BYTES);
    LIST_INSERT_HEAD(&u->all, m, link);
    if (u->arrivals++ % MEASURED_EVERY == 0)
        u->read_ahead = read_ahead();
    u->count++;
    u->memory += m->memory;
    arrival.id = (uintptr_t)m;
    tell(c, arrival);
}

/* Moves all that the library has, which ends with a probe that misses. A miss is also what makes either library read
 * the network, so it leaves more behind. Reading on until a pass finds nothing shows the engine every sender, but under
 * a flood it would read faster than the program receives, where the library alone would let the network slow the
 * sender. So that goes on only while the held messages take less memory than the read-ahead. Beyond it, the program
 * must take as many as a pass has read before there is another.
 *
 * Returns whether it came to a miss. */
static bool move_messages(struct comm *c, int tag) {
    struct unexpected *u = &c->unexpected;
    if (c->freed || u->suspended > 0)
        return false;
    if (!u->hints_read)
        read_hints(c);
    if (u->no_any_source)
        return false;

    bool flooded = u->memory > u->read_ahead;
    /* If there is nothing to do, our first probe stands for the program's, and may give up the core as that would. */
    bool may_yield = u->idle || u->count == 0;
    int moved = 0;
    int before_pass = 0;
    uint64_t sources = 0;
    while (u->count < MOST_HELD) {
        int found = 0;
        MPI_Message message;
        MPI_Status status;
        allow_yield(may_yield && moved == 0);
        int result =
            library.Improbe(MPI_ANY_SOURCE, u->no_any_tag ? tag : MPI_ANY_TAG, c->handle, &found, &message, &status);
        allow_yield(true);
        if (result != MPI_SUCCESS)
            return false;
        if (found) {
            hold(c, message, &status);
            moved++;
            sources |= UINT64_C(1) << (unsigned)status.MPI_SOURCE % 64;
        } else if (moved > before_pass && !u->idle && u->memory <= u->read_ahead) {
            before_pass = moved;
        } else {
            int most_read = READ_PER_SOURCE * __builtin_popcountll(sources);
            u->debt = !flooded ? 0 : moved < most_read ? moved : most_read;
            return true;
        }
    }
    return false;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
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
    struct unexpected *u = &c->unexpected;
    if (process.observes)
        return false;
    if (source == MPI_ANY_SOURCE)
        return u->debt == 0 && move_messages(c, tag);
    if (u->directed++ % TIMED_EVERY == 0 && search_is_slow(c, source, tag))
        move_messages(c, tag);
    return false;
}

static bool fits(const struct held *m, int source, int tag) {
    return (source == MPI_ANY_SOURCE || source == m->status.MPI_SOURCE) &&
           (tag == MPI_ANY_TAG || tag == m->status.MPI_TAG);
}

/* The engine is asked only if the rules leave more than one answer. */
static struct held *find(struct comm *c, enum event_kind kind, int source, int tag) {
    struct unexpected *u = &c->unexpected;
    struct held *m = NULL;
    if (u->count <= 1) {
        m = LIST_FIRST(&u->all);
        if (m == NULL || !fits(m, source, tag))
            return NULL;
    } else if (u->probed != NULL && source == u->probed->status.MPI_SOURCE && tag == u->probed->status.MPI_TAG) {
        m = u->probed;
    } else {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the engine knows a message by its address
        return (struct held *)(uintptr_t)ask(c, asking_event(kind, source, tag));
    }
    tell(c, asking_event(kind, source, tag));
    return m;
}

struct held *answer(struct comm *c, enum event_kind kind, int source, int tag, bool *complete) {
    struct unexpected *u = &c->unexpected;
    struct held *m = find(c, kind, source, tag);
    if (source == MPI_ANY_SOURCE && !process.observes) {
        /* With no answer, the library alone would read the network too. A receive would then be matched there, among
         * whatever the last miss has read, so it looks at that first. */
        if (m == NULL && (u->debt > 0 || (*complete && kind == EVENT_RECEIVE))) {
            int before = u->count;
            *complete = move_messages(c, tag);
            m = u->count > before ? find(c, kind, source, tag) : NULL;
        }
        u->idle = m == NULL;
    }
    if (m == NULL)
        return NULL;
    if (kind == EVENT_PROBE)
        return u->probed = m;

    if (u->probed == m)
        u->probed = NULL;
    LIST_REMOVE(m, link);
    u->memory -= m->memory;
    u->debt -= u->debt > 0;
    if (--u->count == 0)
        queue_emptied(c);
    return m;
}

void discard_messages(struct comm *c) {
    struct unexpected *u = &c->unexpected;
    for (struct held *m = LIST_FIRST(&u->all), *next = NULL; m != NULL; m = next) {
        MPI_Request request;
        if (library.Imrecv(NULL, 0, MPI_BYTE, &m->message, &request) == MPI_SUCCESS)
            library.Request_free(&request); /* and with it the error of truncation */
        next = LIST_NEXT(m, link);
        free(m);
    }
    *u = (struct unexpected){0};
}
