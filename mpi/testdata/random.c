/* mpirun -n 3 random SEED [SECONDS]
 *
 * Every rank sends to every rank, itself included, while several threads receive with calls and patterns picked at
 * random. It checks that each message arrives once, whole, where it was asked for, and in order. Rank 0 prints how many
 * messages the job received. Given SECONDS, it plays round after round, with new seeds, threads and communicators, and
 * prints a line for each, which also has the KiB that the largest rank has ever had resident.
 *
 * So that no blocking call can wait for ever, a thread first takes a ticket, of which there is one for each message.
 * On one communicator a ticket is for any message, on the next for a source's, and on the last for a tag's. */
#include "program.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#ifndef RANKS
#define RANKS 3
#endif

enum { THREADS = 3, COMMS = 3, EACH = 120, LARGE = 8000 }; /* EACH of a comm, source and tag */
enum { TAGS = RANKS };                                     /* both are kinds of tickets */
enum { BY_NOTHING, BY_SOURCE, BY_TAG };
enum { PER_SOURCE = TAGS * EACH, TOTAL = COMMS * RANKS * PER_SOURCE };
enum { COMM, SOURCE, TAG, NUMBER, INTS, HEADER }; /* a message's first ints; it is numbered for its comm and source */

static MPI_Comm comms[COMMS];
static int rank;
static unsigned seed;
static atomic_int tickets[COMMS][RANKS], received, seen[COMMS][RANKS][PER_SOURCE];

/* No receive that starts now may get a message whose number is below its entry here. */
static int floors[COMMS][RANKS][TAGS];
static pthread_mutex_t floors_lock = PTHREAD_MUTEX_INITIALIZER;

static int pick(unsigned *state, int n) { return rand_r(state) / 16 % n; }

static void send_all(void) {
    static MPI_Request requests[TOTAL];
    static int *messages[TOTAL];
    int numbers[COMMS][RANKS] = {0}, sent[COMMS][RANKS][TAGS] = {0};
    unsigned state = seed * 100 + rank;
    for (int i = 0; i < TOTAL;) {
        int c = pick(&state, COMMS), to = pick(&state, RANKS), tag = pick(&state, TAGS);
        if (sent[c][to][tag] == EACH)
            continue;
        sent[c][to][tag]++;
        int ints = pick(&state, 20) ? HEADER + pick(&state, 8) : LARGE, *m = messages[i] = malloc(ints * sizeof *m);
        m[COMM] = c, m[SOURCE] = rank, m[TAG] = tag, m[NUMBER] = numbers[c][to]++, m[INTS] = ints;
        for (int k = HEADER; k < ints; k++)
            m[k] = m[NUMBER] + k;
        (pick(&state, 10) ? MPI_Isend : MPI_Issend)(m, ints, MPI_INT, to, tag, comms[c], &requests[i++]);
        if (!pick(&state, 100)) /* lets the queues run dry */
            usleep(pick(&state, 10000));
    }
    for (int i = 0; i < TOTAL; i++) {
        await(&requests[i], MPI_STATUS_IGNORE);
        free(messages[i]);
    }
}

/* Polls a request a few times, and then cancels it. */
static int poll_or_cancel(unsigned *state, MPI_Request *request, MPI_Status *status) {
    int done = 0, index, cancelled;
    for (int tries = pick(state, 4); tries && !done; tries--)
        tries % 2 ? MPI_Test(request, &done, status) : MPI_Testany(1, request, &index, &done, status);
    if (!done) {
        MPI_Cancel(request);
        MPI_Wait(request, status);
    }
    MPI_Test_cancelled(status, &cancelled);
    return !cancelled;
}

enum {
    RECV,
    PROBE,
    MPROBE,
    IRECV,
    PERSISTENT,
    SENDRECV,
    BLOCKING,
    IMPROBE = BLOCKING,
    CANCEL,
    CANCEL_PERSISTENT,
/* Open MPI marks a receive as matched only after it has let go of its lock. A cancel in between frees a request that
 * another thread is filling, with or without us. */
#ifdef OPEN_MPI
    CALLS = CANCEL
#else
    CALLS
#endif
};

static int receive(unsigned *state, int call, int *m, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    MPI_Message message;
    MPI_Request request;
    int found = 1, index;
    switch (call) {
    case PROBE:
        MPI_Probe(source, tag, comm, status);
        /* fall through */
    case RECV:
        MPI_Recv(m, LARGE, MPI_INT, source, tag, comm, status);
        break;
    case SENDRECV:
        MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, m, LARGE, MPI_INT, source, tag, comm, status);
        break;
    case MPROBE:
        MPI_Mprobe(source, tag, comm, &message, status);
        MPI_Mrecv(m, LARGE, MPI_INT, &message, status);
        break;
    case IMPROBE:
        MPI_Improbe(source, tag, comm, &found, &message, status);
        if (found) {
            MPI_Imrecv(m, LARGE, MPI_INT, &message, &request);
            await(&request, status);
        }
        break;
    case IRECV:
    case CANCEL:
        MPI_Irecv(m, LARGE, MPI_INT, source, tag, comm, &request);
        if (call == CANCEL)
            return poll_or_cancel(state, &request, status);
        MPI_Waitany(1, &request, &index, status);
        break;
    default:
        MPI_Recv_init(m, LARGE, MPI_INT, source, tag, comm, &request);
        MPI_Start(&request);
        if (call == PERSISTENT)
            await(&request, status);
        else
            found = poll_or_cancel(state, &request, status);
        MPI_Request_free(&request);
    }
    return found;
}

static void *receive_all(void *thread) {
    unsigned state = seed * 100 + 10 * (1 + *(int *)thread) + rank;
    int m[LARGE], before[RANKS][TAGS], found, ints;
    MPI_Status status;
    while (received < TOTAL) {
        int c = pick(&state, COMMS), kind = c == BY_NOTHING ? 0 : pick(&state, RANKS), call = pick(&state, CALLS);
        if (!pick(&state, 3))
            MPI_Iprobe(ANY, pick(&state, 2) ? MPI_ANY_TAG : kind, comms[c], &found, &status);
        int left = tickets[c][kind];
        if (!left || !atomic_compare_exchange_strong(&tickets[c][kind], &left, left - 1)) {
            usleep(20);
            continue;
        }
        int source = c == BY_SOURCE ? kind : call >= BLOCKING && pick(&state, 2) ? pick(&state, RANKS) : ANY;
        int tag = c == BY_TAG ? kind : call >= BLOCKING && pick(&state, 2) ? pick(&state, TAGS) : MPI_ANY_TAG;

        pthread_mutex_lock(&floors_lock);
        memcpy(before, floors[c], sizeof before);
        pthread_mutex_unlock(&floors_lock);
        if (!receive(&state, call, m, source, tag, comms[c], &status)) {
            tickets[c][kind]++;
            continue;
        }

        MPI_Get_count(&status, MPI_INT, &ints);
        CHECK(m[COMM] == c && m[SOURCE] == status.MPI_SOURCE && m[TAG] == status.MPI_TAG && m[INTS] == ints);
        CHECK((source == ANY || source == m[SOURCE]) && (tag == MPI_ANY_TAG || tag == m[TAG]));
        for (int k = HEADER; k < ints; k++)
            CHECK(m[k] == m[NUMBER] + k);
        CHECK(seen[c][m[SOURCE]][m[NUMBER]]++ == 0);
        CHECK(m[NUMBER] >= before[m[SOURCE]][m[TAG]]);

        /* This was its source's oldest message that fitted. */
        pthread_mutex_lock(&floors_lock);
        for (int t = 0, *floor = floors[c][m[SOURCE]]; t < TAGS; t++)
            if ((tag == MPI_ANY_TAG || t == tag) && floor[t] < m[NUMBER])
                floor[t] = m[NUMBER];
        pthread_mutex_unlock(&floors_lock);
        received++;
    }
    return NULL;
}

/* Returns how many messages the job received. */
static int play_round(void) {
    int numbers[THREADS], found;
    pthread_t threads[THREADS];
    received = 0;
    memset(seen, 0, sizeof seen);
    memset(floors, 0, sizeof floors);
    comms[BY_NOTHING] = WORLD;
    MPI_Comm_dup(WORLD, &comms[BY_SOURCE]);
    MPI_Comm_split(WORLD, 0, rank, &comms[BY_TAG]);
    for (int kind = 0; kind < RANKS; kind++) {
        tickets[BY_NOTHING][0] += PER_SOURCE;
        tickets[BY_SOURCE][kind] = tickets[BY_TAG][kind] = PER_SOURCE;
    }
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK(!pthread_create(&threads[i], NULL, receive_all, &numbers[i]));
    }
    send_all();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    int mine = received, all;
    MPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_SUM, WORLD);
    for (int c = 0; c < COMMS; c++) {
        MPI_Iprobe(ANY, MPI_ANY_TAG, comms[c], &found, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    MPI_Comm_free(&comms[BY_SOURCE]);
    MPI_Comm_free(&comms[BY_TAG]);
    return all;
}

static void soak(double seconds) {
    double end = MPI_Wtime() + seconds;
    for (long most[2] = {0}; !most[1]; seed++) {
        int messages = play_round();
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        MPI_Allreduce((long[]){usage.ru_maxrss, MPI_Wtime() > end}, most, 2, MPI_LONG, MPI_MAX, WORLD);
        if (rank == 0)
            printf("%d %ld\n", messages, most[0]);
    }
}

int main(int argc, char **argv) {
    int level, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_size(WORLD, &size);
    CHECK(level == MPI_THREAD_MULTIPLE && size == RANKS && (argc == 2 || argc == 3));
    rank = rank_in(WORLD), seed = strtoul(argv[1], NULL, 10);
    if (argc == 3) {
        soak(atof(argv[2]));
    } else {
        int messages = play_round();
        if (rank == 0)
            printf("%d\n", messages);
    }
    return MPI_Finalize();
}
