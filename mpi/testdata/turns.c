/* mpirun -n 3 turns CASE
 *
 * Lists of requests and backlogs in which a turn is easily lost. Rank 0 checks what it is given. */
#include "program.h"

enum { WORK = 1, GO, SENT, IDLE };
enum { POOL = 16, IDLE_TAGS = 8, BATCH = 100, ROUNDS = 60, BACKLOG = 1000 };
static int values[BATCH], unused;

/* Has a rank send so many messages, and returns once they have arrived. */
static void have_sent(int source, int count) {
    tell(count, source, GO, WORLD);
    hear(source, SENT, WORLD);
}

static void post(int count, int tag, MPI_Request *requests) {
    for (int i = 0; i < count; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, ANY, tag, WORLD, &requests[i]);
}

static int wait_any(int count, MPI_Request *requests, MPI_Status *status) {
    int index;
    MPI_Waitany(count, requests, &index, status);
    return index;
}

/* The receives for tags that nobody sends are older than the pool, and must not hide it. */
static void idle_tags(void) {
    MPI_Request list[IDLE_TAGS + POOL];
    MPI_Status first, second;
    for (int i = 0; i < IDLE_TAGS; i++)
        MPI_Irecv(&unused, 0, MPI_INT, ANY, IDLE + i, WORLD, &list[i]);
    post(POOL, WORK, list + IDLE_TAGS);
    have_sent(1, POOL - 1);
    have_sent(2, 1);
    wait_any(LENGTH(list), list, &first);
    wait_any(LENGTH(list), list, &second);
    CHECK(first.MPI_SOURCE != second.MPI_SOURCE);
    for (int i = 0; i < IDLE_TAGS; i++)
        MPI_Cancel(&list[i]);
    MPI_Waitall(LENGTH(list), list, MPI_STATUSES_IGNORE);
}

/* A cancelled receive has no source for the policy to choose, and still gets its turn. */
static void cancelled(void) {
    MPI_Request list[2];
    int step = 0;
    have_sent(1, ROUNDS);
    MPI_Irecv(&unused, 0, MPI_INT, ANY, IDLE, WORLD, &list[1]);
    MPI_Cancel(&list[1]);
    do
        post(1, WORK, list);
    while (wait_any(2, list, MPI_STATUS_IGNORE) == 0 && ++step < 2);
    CHECK(step < 2);
    MPI_Wait(&list[0], MPI_STATUS_IGNORE);
    while (++step < ROUNDS)
        hear(1, WORK, WORLD);
}

/* While a backlog completes each receive at once, the library has no need to read the network. */
static void in_the_network(void) {
    MPI_Request list[2];
    int step = 0;
    have_sent(1, BACKLOG);
    MPI_Irecv(&values[1], 1, MPI_INT, 2, WORK, WORLD, &list[1]);
    tell(1, 2, GO, WORLD);
    while (access("sent-by-2", F_OK) != 0)
        usleep(100);
    do
        MPI_Irecv(&values[0], 1, MPI_INT, 1, WORK, WORLD, &list[0]);
    while (wait_any(2, list, MPI_STATUS_IGNORE) == 0 && ++step < BACKLOG);
    CHECK(step <= 2 * 64);
    MPI_Wait(&list[0], MPI_STATUS_IGNORE);
    while (++step < BACKLOG)
        hear(1, WORK, WORLD);
    hear(2, SENT, WORLD);
}

/* Each library gives all of these one handle. */
static void finished_send(MPI_Request *request) { MPI_Isend(&unused, 0, MPI_INT, MPI_PROC_NULL, WORK, WORLD, request); }

static void finished_receive(MPI_Request *request) {
    MPI_Irecv(&unused, 1, MPI_INT, 0, WORK, WORLD, request);
    tell(0, 0, WORK, WORLD);
    for (int done = 0; !done;)
        MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
}

/* As Python does, gives the list another address each time. */
static int wait_any_copied(int count, MPI_Request *requests) {
    static MPI_Request copies[1 << 14], *copy = copies;
    copy += count;
    memcpy(copy, requests, count * sizeof *copy);
    int index = wait_any(count, copy, MPI_STATUS_IGNORE);
    requests[index] = copy[index];
    return index;
}

/* Two lists have sends and receives by turns. Between the calls, a third list of sends is completed. */
static void shared_handles(void) {
    MPI_Request lists[2][4], sends[4];
    int served[2][4] = {0};
    for (int i = 0; i < 8; i++)
        (i % 2 ? finished_receive : finished_send)(&lists[i / 4][i % 4]);
    for (int step = 0; step < 2 * ROUNDS; step++) {
        int index = wait_any_copied(4, lists[step % 2]);
        served[step % 2][index]++;
        (index % 2 ? finished_receive : finished_send)(&lists[step % 2][index]);
        for (int i = 0; i < 4; i++)
            finished_send(&sends[i]);
        MPI_Waitall(4, sends, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 8; i++)
        CHECK(served[i / 4][i % 4] == ROUNDS / 4);
    for (int i = 0; i < 2; i++)
        MPI_Waitall(4, lists[i], MPI_STATUSES_IGNORE);
}

/* Programs count on a new list being served from its start, though its handles were an earlier list's. */
static void new_lists(void) {
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request list[6];
        int done, indices[6];
        for (int i = 0; i < 6; i++)
            finished_receive(&list[i]);
        for (int i = 0; i < 3; i++)
            CHECK(wait_any_copied(6, list) == i);
        do
            MPI_Waitsome(6, list, &done, indices, MPI_STATUSES_IGNORE);
        while (done != MPI_UNDEFINED);
    }
}

/* Nobody is passed over: rank 2 sends only after every receive has been matched. */
static void matched_earlier(void) {
    MPI_Request batch[BATCH];
    post(BATCH, WORK, batch);
    have_sent(1, BATCH);
    have_sent(2, 1);
    MPI_Waitall(BATCH, batch, MPI_STATUSES_IGNORE);
    hear(ANY, WORK, WORLD);
}

/* MPICH hands messages over in order of arrival, so the second sender is seen only if all of the first's are held. */
static void deep_backlog(void) {
    enum { DEEP = 70000 };
    int from_second = 0;
    have_sent(1, DEEP);
    have_sent(2, BATCH);
    for (int i = 0; i < DEEP + BATCH; i++) {
        MPI_Status status;
        MPI_Recv(&unused, 1, MPI_INT, ANY, WORK, WORLD, &status);
        from_second += i < 2 * BATCH && status.MPI_SOURCE == 2;
    }
    CHECK(from_second == BATCH);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"idle-tags", idle_tags},           {"cancelled", cancelled}, {"in-the-network", in_the_network},
                 {"shared-handles", shared_handles}, {"new-lists", new_lists}, {"matched-earlier", matched_earlier},
                 {"deep-backlog", deep_backlog}};
    MPI_Init(&argc, &argv);
    if (rank_in(WORLD) == 0) {
        int i = 0;
        while (strcmp(cases[i].name, argv[1]) != 0)
            CHECK(++i < LENGTH(cases));
        cases[i].run();
        tell(0, 1, GO, WORLD);
        tell(0, 2, GO, WORLD);
    } else {
        for (int count; (count = hear(0, GO, WORLD)) > 0;) {
            while (count-- > 0)
                tell(0, 0, WORK, WORLD);
            if (rank_in(WORLD) == 2)
                fclose(fopen("sent-by-2", "w"));
            tell(0, 0, SENT, WORLD);
        }
    }
    MPI_Finalize();
}
