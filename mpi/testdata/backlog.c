/* mpirun -n 7 backlog [pools | LOOP/COMMUNICATOR [hang]]
 *
 * Rank 0 serves six senders, whose backlogs arrived one after another. For each loop and communicator it prints the
 * senders that it served, in order, by world rank. This is C and C++; backlog.F90 and backlog.py do the same. */
#include "program.h"

enum { SENDERS = 6, STEPS = 120, SECOND_SENDER = 3, POOL_STEPS = 3000, LARGEST_POOL = 256 };
enum { WORK = 1, SECOND, GO, SENT };
enum { TWO_TAGS, PROBE_WILDCARD, PROBE_DIRECTED, MATCHED_PROBE, PERSISTENT, WAITANY, TESTANY };
static const char *loops[] = {"two-tags",   "probe-wildcard", "probe-directed", "matched-probe",
                              "persistent", "waitany",        "testany"};

struct work {
    int sender, source, number; /* by world rank, by rank in the communicator, and in its backlog */
};
static int rank, hang;

static void send_backlog(int count, int tag, int server, MPI_Comm comm) {
    for (int i = 0; i < count; i++) {
        struct work work = {rank, rank_in(comm), i};
        MPI_Send(&work, 3, MPI_INT, server, tag, comm); /* every library buffers one so small */
    }
}

static void client(int loop, int server, MPI_Comm comm) {
    hear(0, GO, WORLD);
    send_backlog(STEPS + 1, WORK, server, comm);
    if (loop == TWO_TAGS && rank == SECOND_SENDER)
        send_backlog(STEPS, SECOND, server, comm);
    tell(0, server, SENT, comm);
}

/* The source of each sender is indexed by its world rank, less one. */
static void serve(int loop, const int *sources, MPI_Comm comm) {
    struct work got, second, each[SENDERS];
    MPI_Request requests[SENDERS];
    MPI_Message message;
    MPI_Status status;
    int taken[SENDERS] = {0}, index = 0, found;

    for (int i = 0; i < SENDERS; i++) {
        tell(0, i + 1, GO, WORLD);
        hear(sources[i], SENT, comm);
        if (loop >= WAITANY)
            MPI_Irecv(&each[i], 3, MPI_INT, sources[i], WORK, comm, &requests[i]);
    }
    if (loop == PERSISTENT)
        MPI_Recv_init(&got, 3, MPI_INT, ANY, WORK, comm, &requests[0]);

    for (int step = 0; step < STEPS; step++) {
        switch (loop) {
        case TWO_TAGS:
            MPI_Recv(&got, 3, MPI_INT, ANY, WORK, comm, &status);
            MPI_Recv(&second, 3, MPI_INT, ANY, SECOND, comm, MPI_STATUS_IGNORE);
            CHECK(second.sender == SECOND_SENDER && second.number == step);
            break;
        case PROBE_WILDCARD:
            MPI_Probe(ANY, WORK, comm, &status);
            MPI_Recv(&got, 3, MPI_INT, ANY, WORK, comm, &status);
            break;
        case PROBE_DIRECTED:
            MPI_Iprobe(ANY, MPI_ANY_TAG, comm, &found, &status);
            CHECK(found);
            MPI_Recv(&got, 3, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, comm, &status);
            break;
        case MATCHED_PROBE:
            MPI_Mprobe(ANY, WORK, comm, &message, &status);
            MPI_Mrecv(&got, 3, MPI_INT, &message, &status);
            break;
        case PERSISTENT:
            MPI_Start(&requests[0]);
            MPI_Wait(&requests[0], &status);
            break;
        default:
            if (loop == WAITANY)
                MPI_Waitany(SENDERS, requests, &index, &status);
            for (found = loop == WAITANY; !found;)
                MPI_Testany(SENDERS, requests, &index, &found, &status);
            got = each[index];
            MPI_Irecv(&each[index], 3, MPI_INT, sources[index], WORK, comm, &requests[index]);
        }
        CHECK(got.source == status.MPI_SOURCE && got.number == taken[got.sender - 1]++);
        printf("%d", got.sender);
    }
    printf("\n");

    if (hang) {
        printf("pid %d\n", getpid());
        fflush(stdout);
        MPI_Recv(&got, 3, MPI_INT, sources[0], GO, comm, &status);
    }
    if (loop == PERSISTENT)
        MPI_Request_free(&requests[0]);
    if (loop >= WAITANY)
        MPI_Waitall(SENDERS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SENDERS; i++)
        for (int number = taken[i] + (loop >= WAITANY); number <= STEPS; number++) {
            MPI_Recv(&got, 3, MPI_INT, sources[i], WORK, comm, &status);
            CHECK(got.number == number);
        }
}

/* Rank 1 floods. Each of the others asks again as soon as it has its answer, and the server waits for that, so that
 * a slow client does not look like a starved one. */
static void pool_client(int size) {
    while (hear(0, GO, WORLD)) {
        send_backlog(rank == 1 ? POOL_STEPS + size : 1, WORK, 0, WORLD);
        tell(0, 0, SENT, WORLD);
    }
}

static void serve_pool(int size) {
    struct work got[LARGEST_POOL];
    MPI_Request pool[LARGEST_POOL];
    MPI_Status status;
    int index, cancelled;

    for (int i = 0; i < size; i++)
        MPI_Recv_init(&got[i], 3, MPI_INT, ANY, WORK, WORLD, &pool[i]);
    MPI_Startall(size, pool);
    for (int sender = 1; sender <= SENDERS; sender++) {
        tell(1, sender, GO, WORLD);
        hear(sender, SENT, WORLD);
    }
    for (int step = 0, sent = POOL_STEPS + size + SENDERS - 1; step < sent; step++) {
        MPI_Waitany(size, pool, &index, &status);
        int sender = got[index].sender;
        CHECK(sender == status.MPI_SOURCE);
        MPI_Start(&pool[index]);
        if (step < POOL_STEPS)
            printf("%d", sender);
        if (step < POOL_STEPS && sender != 1) {
            tell(1, sender, GO, WORLD);
            hear(sender, SENT, WORLD);
            sent++;
        }
    }
    printf("\n");
    for (int i = 0; i < size; i++) {
        MPI_Cancel(&pool[i]);
        MPI_Wait(&pool[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
        MPI_Request_free(&pool[i]);
    }
    for (int sender = 1; sender <= SENDERS; sender++)
        tell(0, sender, GO, WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = rank_in(WORLD);
    const char *only = argc > 1 ? argv[1] : NULL;
    hang = argc > 2;

    struct {
        const char *name;
        int server, sources[SENDERS];
        MPI_Comm comm;
    } comms[] = {{"world", 0, {1, 2, 3, 4, 5, 6}, WORLD},
                 {"duplicate", 0, {1, 2, 3, 4, 5, 6}, WORLD},
                 {"split", 6, {5, 4, 3, 2, 1, 0}, WORLD},
                 {"inter", 0, {0, 1, 2, 3, 4, 5}, WORLD}};
    MPI_Comm side;
    MPI_Comm_dup(WORLD, &comms[1].comm);
    MPI_Comm_split(WORLD, 0, -rank, &comms[2].comm);
    MPI_Comm_split(WORLD, rank == 0, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 0, &comms[3].comm);

    for (int c = 0; c < LENGTH(comms); c++)
        for (int loop = 0; loop < LENGTH(loops); loop++) {
            char name[64];
            snprintf(name, sizeof name, "%s/%s", loops[loop], comms[c].name);
            if (only && strcmp(only, name) != 0)
                continue;
            if (rank) {
                client(loop, comms[c].server, comms[c].comm);
            } else {
                printf("%s ", name);
                serve(loop, comms[c].sources, comms[c].comm);
            }
        }
    for (int size = 1; only && !strcmp(only, "pools") && size <= LARGEST_POOL; size *= 16)
        if (rank) {
            pool_client(size);
        } else {
            printf("pool/%d ", size);
            serve_pool(size);
        }

    MPI_Request end;
    MPI_Ibarrier(WORLD, &end);
    await(&end, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
