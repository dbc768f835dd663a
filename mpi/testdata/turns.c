/* mpirun -n 3 turns CASE...
 *
 * Lists of requests and backlogs in which a turn, a message or memory is easily lost. Rank 0 checks what it is given.
 */
#include "../shim/table.c" // NOLINT(bugprone-suspicious-include): the library does not export it
#include "program.h"
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/syscall.h>

#ifdef OPEN_MPI
#define IS_OPEN_MPI 1
#else
#define IS_OPEN_MPI 0
#endif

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

/* The receives for tags that nobody sends, of which three are newer than the pool, must not hide it. */
static void idle_tags(void) {
    MPI_Request list[IDLE_TAGS + POOL];
    MPI_Status first, second;
    for (int i = 0; i < IDLE_TAGS; i++) {
        if (i == IDLE_TAGS - 3)
            post(POOL, WORK, list + IDLE_TAGS);
        MPI_Irecv(&unused, 0, MPI_INT, ANY, IDLE + i, WORLD, &list[i]);
    }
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
    unlink("sent-by-2");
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
        if (round % 4 >= 2)
            MPI_Waitall(6, list, MPI_STATUSES_IGNORE);
        else
            do
                MPI_Waitsome(6, list, &done, indices, MPI_STATUSES_IGNORE);
            while (done != MPI_UNDEFINED);
    }
}

/* Each list keeps its own turn. Among too many, none is stuck at its start. */
static void many_lists(void) {
    enum { REMEMBERED = 16 };
    MPI_Request lists[REMEMBERED + 1][3];
    int served[REMEMBERED + 1][3] = {0};
    for (int i = 0; i < 3 * LENGTH(lists); i++)
        finished_receive(&lists[i / 3][i % 3]);
    for (int round = 0; round < 2 * ROUNDS; round++)
        for (int l = 0; l < REMEMBERED + (round >= ROUNDS); l++) {
            int index = wait_any(3, lists[l], MPI_STATUS_IGNORE);
            CHECK(round >= ROUNDS || index == round % 3);
            served[l][index] += round >= ROUNDS;
            finished_receive(&lists[l][index]);
        }
    for (int l = 0; l < LENGTH(lists); l++) {
        CHECK(served[l][0] && served[l][1] && served[l][2]);
        MPI_Waitall(3, lists[l], MPI_STATUSES_IGNORE);
    }
}

/* These two lists are alike but for their addresses. */
static void lists_of_sends(void) {
    MPI_Request lists[2][3];
    for (int i = 0; i < 6; i++)
        finished_send(&lists[i / 3][i % 3]);
    int last[2] = {-1, -1};
    for (int step = 0; step < ROUNDS; step++) {
        int l = step % 3 == 0, index = wait_any(3, lists[l], MPI_STATUS_IGNORE);
        CHECK(last[l] < 0 || index == (last[l] + 1) % 3);
        finished_send(&lists[l][last[l] = index]);
    }
    for (int l = 0; l < 2; l++)
        MPI_Waitall(3, lists[l], MPI_STATUSES_IGNORE);
}

/* The turn skips a null request, and follows its own when the program closes the gap. It lasts through the tests that
 * read the network. */
static void gaps(void) {
    MPI_Request list[4] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    finished_receive(&list[0]), finished_receive(&list[2]), finished_receive(&list[3]);
    CHECK(wait_any(4, list, MPI_STATUS_IGNORE) == 0);
    finished_receive(&list[0]);
    list[1] = list[2], list[2] = list[3];
    for (int step = 1; step < 600; step++) {
        int index = -1, done = 0;
        MPI_Testany(3, list, &index, &done, MPI_STATUS_IGNORE);
        CHECK(done && index == step % 3 && list[index] == MPI_REQUEST_NULL);
        finished_receive(&list[index]);
    }
    MPI_Waitall(3, list, MPI_STATUSES_IGNORE);
}

/* The sources take turns, and each one's receives come in the order of posting, wherever they are in the list. A pool
 * on another communicator is left to itself. */
static void pool_order(void) {
    MPI_Request list[7];
    MPI_Status status;
    for (int i = 4; i >= 0; i--)
        MPI_Irecv(&values[i], 1, MPI_INT, ANY, WORK, WORLD, &list[i]);
    for (int i = 6; i >= 5; i--) {
        MPI_Irecv(&values[i], 1, MPI_INT, ANY, WORK, MPI_COMM_SELF, &list[i]);
        tell(0, 0, WORK, MPI_COMM_SELF);
    }
    have_sent(1, 3);
    have_sent(2, 2);
    int on_world = 0, on_self = 0;
    for (int step = 0; step < 7; step++) {
        int index = wait_any(7, list, &status);
        CHECK(index >= 5 ? index == 6 - on_self++ : index == ((int[]){4, 1, 3, 0, 2})[on_world++]);
    }
}

/* The smallest pool, of two tags. The policy would choose the lower rank, where the turn is the first request's. */
static void pool_of_two(void) {
    MPI_Request list[2];
    MPI_Irecv(&values[0], 1, MPI_INT, ANY, WORK, WORLD, &list[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, ANY, IDLE, WORLD, &list[1]);
    have_sent(1, 1);
    tell(0, 0, IDLE, WORLD);
    CHECK(wait_any(2, list, MPI_STATUS_IGNORE) == 1);
    CHECK(wait_any(2, list, MPI_STATUS_IGNORE) == 0);
}

/* The program has moved the chosen source's receives to another list, and this one has an inactive receive too. */
static void split_pool(void) {
    MPI_Request list[6];
    MPI_Recv_init(&unused, 1, MPI_INT, ANY, IDLE, WORLD, &list[0]);
    for (int i = 0; i < 5; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, ANY, WORK, WORLD, &list[(int[]){3, 2, 1, 4, 5}[i]]);
    have_sent(1, 3);
    have_sent(2, 2);
    CHECK(wait_any(6, list, MPI_STATUS_IGNORE) == 3);
    CHECK(wait_any(3, list, MPI_STATUS_IGNORE) == 2);
    MPI_Waitall(6, list, MPI_STATUSES_IGNORE);
    MPI_Request_free(&list[0]);
}

/* Each library has a message to the rank itself as soon as it is sent. */
static void arrive(int value, int tag, MPI_Comm comm) {
    static int numbers[1 << 16];
    MPI_Request request;
    numbers[value] = value;
    MPI_Isend(&numbers[value], 1, MPI_INT, 0, tag, comm, &request);
    MPI_Request_free(&request);
}

/* A wildcard probe, made after any move that was put off for a moment is due. */
static int look(int tag, MPI_Comm comm) {
    int found;
    usleep(100);
    MPI_Iprobe(ANY, tag, comm, &found, MPI_STATUS_IGNORE);
    return found;
}

/* What the program has promised not to ask for is not asked for on its behalf. */
static void hints(void) {
    const char *keys[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_tag", "mpi_assert_no_any_source"};
    for (int i = 0; i < LENGTH(keys); i++) {
        MPI_Comm comm;
        MPI_Info info;
        char value[8] = "";
        MPI_Info_create(&info);
        MPI_Info_set(info, keys[i], i ? "true" : "false");
        MPI_Comm_dup_with_info(MPI_COMM_SELF, info, &comm);
        MPI_Info_free(&info);
        MPI_Comm_get_info(comm, &info);
        MPI_Info_get(info, keys[i], sizeof value - 1, value, &(int){0});
        MPI_Info_free(&info);
        int promised = strcmp(value, "true") == 0; /* a library may drop a hint */

        for (int k = 0; k < BACKLOG; k++)
            arrive(k, GO, comm);
        arrive(0, WORK, comm);
        if (i < 2)
            look(WORK, comm);
        else
            MPI_Probe(0, WORK, comm, MPI_STATUS_IGNORE); /* which is slow */
        CHECK(i < 2 ? !library_has(0, WORK, comm) && library_has(0, GO, comm) == promised
                    : !promised || library_has(0, GO, comm));
        for (int k = 0; k < BACKLOG; k++)
            CHECK(hear(0, GO, comm) == k);
        hear(0, WORK, comm);
        MPI_Comm_free(&comm);
    }
}

/* A call that names its source moves messages if the library's search is slow, and not otherwise. */
static void slow_search(void) {
    enum { DEEP = 20000 };
    int left_alone = 0;
    for (int round = 0; round < 20; round++) {
        MPI_Comm comm;
        int depth = round ? 1 : DEEP;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        for (int k = 0; k < depth; k++)
            arrive(k, GO, comm);
        arrive(0, WORK, comm);
        MPI_Recv(&unused, 1, MPI_INT, 0, WORK, comm, MPI_STATUS_IGNORE);
        left_alone += library_has(0, GO, comm);
        CHECK(round || !left_alone);
        for (int k = 0; k < depth; k++)
            CHECK(hear(0, GO, comm) == k);
        MPI_Comm_free(&comm);
    }
    CHECK(left_alone > 0); /* a busy machine can make any search slow */
}

/* Says whether a wildcard probe, made at once, leaves any of so many new messages in the library. Receives them. */
static int leaves_some(int count, MPI_Comm comm) {
    for (int i = 0; i < count; i++)
        arrive(i, GO, comm);
    MPI_Iprobe(ANY, MPI_ANY_TAG, comm, &(int){0}, MPI_STATUS_IGNORE);
    int left = library_has(0, GO, comm);
    for (int i = 0; i < count; i++)
        hear(0, GO, comm);
    return left;
}

/* A move is put off, or cut short, only for a moment. A busy machine can make any moment pass, but not all of them. */
static void moments(void) {
    int put_off = 0, cut_short = IS_OPEN_MPI; /* whose polls give up the core */
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int round = 0; round < 10 || !put_off || !cut_short; round++) {
        CHECK(round < 10000);
        arrive(0, WORK, comm);
        look(WORK, comm);
        put_off |= leaves_some(1, comm);
        hear(0, WORK, comm);

        arrive(0, WORK, comm);
        usleep(100);
        MPI_Recv(&unused, 1, MPI_INT, ANY, WORK, comm, MPI_STATUS_IGNORE);
        CHECK(!leaves_some(2, comm));

        for (int pause = 0; pause < 2; pause++) {
            for (int poll = 0; poll < 3; poll++)
                MPI_Iprobe(ANY, WORK, comm, &(int){0}, MPI_STATUS_IGNORE);
            if (pause)
                usleep(100);
            int left = leaves_some(2, comm);
            CHECK(!pause || !left);
            cut_short |= left;
        }
    }
    MPI_Comm_free(&comm);
}

static __thread int yields;
static __thread MPI_Comm *probed; /* where a blocking probe waits */

/* A probe's message comes once the library has polled many times in vain. Only the library may yield until then. */
int sched_yield(void) {
    yields++;
    if (!probed)
        return (int)syscall(SYS_sched_yield);
    Dl_info caller;
    CHECK(dladdr(__builtin_return_address(0), &caller) && !strstr(caller.dli_fname, "libfairmatch"));
    if (yields == 500)
        arrive(0, SENT, *probed);
    return 0;
}

/* No call since the last check has given up the core, and the program's own probe in vain still does. */
static void check_yields(MPI_Comm comm) {
    CHECK(yields == 0);
    for (int i = 0; yields == 0; i++)
        CHECK(i < 100 && !library_has(0, SENT, comm));
    yields = 0;
}

/* With more ranks than cores, Open MPI yields when it finds nothing. It must not while the program has work to do. */
static void yielding(void) {
    if (!IS_OPEN_MPI)
        return;
    MPI_Comm comm;
    MPI_Request list[3];
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    yields = 0;
    MPI_Irecv(&values[2], 1, MPI_INT, 0, GO, comm, &list[2]);
    check_yields(comm);
    for (int i = 0; i < 300; i++)
        arrive(i, i < 2 ? IDLE + i : WORK, comm);
    for (int i = 0; i < 2; i++, usleep(100)) {
        MPI_Recv(&unused, 1, MPI_INT, ANY, IDLE + i, comm, MPI_STATUS_IGNORE);
        check_yields(comm);
    }
    MPI_Irecv(&values[1], 1, MPI_INT, ANY, IDLE, comm, &list[1]);
    for (int i = 2; i < 300; i++) {
        MPI_Irecv(&values[0], 1, MPI_INT, ANY, WORK, comm, &list[0]);
        yields = 0;
        CHECK(wait_any(3, list, MPI_STATUS_IGNORE) == 0);
        CHECK(yields == 0 && *(char *)dlsym(RTLD_DEFAULT, "opal_progress_yield_when_idle"));
    }
    for (int i = 0; yields == 0; i++)
        CHECK(i < 100 && !look(SENT, comm));
    probed = &comm;
    MPI_Probe(ANY, SENT, comm, MPI_STATUS_IGNORE);
    probed = NULL;
    hear(0, SENT, comm);
    arrive(0, IDLE, comm), arrive(0, GO, comm);
    MPI_Waitall(3, list, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&comm);
}

/* Needs FAIRMATCH_READ_AHEAD=1. Past that, as many must be taken as a move has read, up to 64, before there is another.
 */
static void read_ahead(void) {
    const int deep[] = {100, BACKLOG, BACKLOG}, read[] = {10, 10, 100}, owed[] = {0, 10, 64};
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < 2 * LENGTH(deep); i++) {
        int c = i % LENGTH(deep), sent = 0, taken = 0;
        while (sent < deep[c])
            arrive(sent++, WORK, comm);
        look(WORK, comm);
        while (sent < deep[c] + read[c])
            arrive(sent++, WORK, comm);
        look(WORK, comm);
        arrive(sent++, WORK, comm);
        while (look(WORK, comm), library_has(0, WORK, comm))
            CHECK(hear(ANY, WORK, comm) == taken++);
        CHECK(taken == owed[c]);
        arrive(sent++, WORK, comm); /* but a call with no answer does not wait for that */
        CHECK(!look(IDLE, comm) && !library_has(0, WORK, comm));
        while (taken < sent)
            CHECK(hear(0, WORK, comm) == taken++);
    }
    MPI_Comm_free(&comm);
}

/* Needs the policy shared-cursor, whose one cursor is moved by a message that comes and goes alone. */
static void lone_messages(void) {
    for (int round = 0; round < 4; round++) {
        MPI_Status status;
        int lone = 1 + round / 2;
        have_sent(lone, 1);
        hear(ANY, WORK, WORLD);
        have_sent(1, 1), have_sent(2, 1);
        usleep(100);
        MPI_Recv(&unused, 1, MPI_INT, ANY, WORK, WORLD, &status);
        CHECK(status.MPI_SOURCE == 3 - lone);
        hear(ANY, WORK, WORLD);
    }
}

static __thread int engine_calls;

/* Every call into Go begins by asking which floating-point traps are on. */
int fegetexcept(void) { return engine_calls++, 0; }

/* Needs a memoryless policy, which is not told of a message that comes and goes alone. */
static void unheard_of(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < ROUNDS; i++) {
        arrive(i, WORK, comm);
        usleep(100);
        CHECK(hear(ANY, WORK, comm) == i && engine_calls == 0);
    }
    for (int i = 0; engine_calls == 0; i++) {
        arrive(0, WORK, comm), arrive(1, WORK, comm);
        CHECK(i < 10000 && look(WORK, comm));
        hear(ANY, WORK, comm), hear(ANY, WORK, comm);
    }
    MPI_Comm_free(&comm);
}

static int errors;

static void count_error(MPI_Comm *comm, int *error, ...) { errors++; }

static MPI_Comm handling_errors(MPI_Comm_errhandler_function *function) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    errors = 0;
    return comm;
}

/* The library does not know that a receive which took a held message is active. */
static void started_twice(void) {
    MPI_Comm comm = handling_errors(count_error);
    MPI_Request r[2];
    for (int i = 0; i < 2; i++) {
        arrive(i + 1, WORK, comm);
        MPI_Recv_init(&values[i], 1, MPI_INT, ANY, WORK, comm, &r[i]);
    }
    MPI_Start(&r[0]);
    CHECK(MPI_Start(&r[0]) == MPI_ERR_REQUEST && MPI_Startall(2, r) == MPI_ERR_REQUEST && errors == 2);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
    CHECK(values[0] == 1 && hear(0, WORK, comm) == 2);
    MPI_Request_free(&r[0]), MPI_Request_free(&r[1]);
    MPI_Comm_free(&comm);
}

static void look_meanwhile(MPI_Comm *comm, int *error, ...) {
    arrive(0, GO, *comm), arrive(1, GO, *comm);
    CHECK(look(GO, *comm) && library_has(0, GO, *comm));
    errors++;
}

/* Nothing is moved while the library is in MPI_Sendrecv_replace. An error handler stands for another thread. */
static void suspended(void) {
    if (!IS_OPEN_MPI) /* MPICH may miss the truncation */
        return;
    MPI_Comm comm = handling_errors(look_meanwhile);
    MPI_Iprobe(0, WORK, comm, &(int){0}, MPI_STATUS_IGNORE); /* the first such call is timed, and so may move */
    arrive(0, WORK, comm);
    MPI_Sendrecv_replace(values, 0, MPI_INT, 0, SENT, 0, WORK, comm, MPI_STATUS_IGNORE);
    CHECK(errors == 1 && look(GO, comm) && !library_has(0, GO, comm));
    MPI_Comm_free(&comm);
}

/* When MPI_Isendrecv takes a held message, its send goes on from a copy, for as long as that takes. */
static void copied_sends(void) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    enum { SENDS = 3, LARGE = 20000 };
    static int large[LARGE];
    MPI_Comm comm = handling_errors(count_error);
    MPI_Request request;
    for (int i = 0; i < SENDS; i++) {
        arrive(i, WORK, comm);
        large[0] = large[LARGE / 2] = i;
        MPI_Isendrecv(large, LARGE, MPI_INT, 0, GO, &unused, 1, MPI_INT, ANY, WORK, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < SENDS; i++) {
        MPI_Recv(large, LARGE, MPI_INT, 0, GO, comm, MPI_STATUS_IGNORE);
        CHECK(large[0] == i && large[LARGE / 2] == i);
    }
#if MPI_VERSION < 4 /* where a copy must be under 2 GiB */
    MPI_Datatype huge;
    MPI_Type_vector(1 << 14, 1 << 14, 0, MPI_INT, &huge);
    MPI_Type_commit(&huge);
    arrive(0, WORK, comm);
    CHECK(MPI_Isendrecv(large, 2, huge, 0, GO, &unused, 1, MPI_INT, ANY, WORK, comm, &request) == MPI_ERR_COUNT &&
          errors == 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&huge);
#endif
    MPI_Comm_disconnect(&comm);
#endif
}

/* Frees the inner communicator, if there is one, between two receives. The inner receives on the outer too. */
static int receive_while_freed(MPI_Comm dying, int key, void *inner, void *calls) {
    static MPI_Comm outer;
    arrive(1, WORK, dying), arrive(2, WORK, dying);
    if (inner)
        arrive(3, GO, outer = dying);
    CHECK(hear(ANY, WORK, dying) == 1 && !library_has(0, WORK, dying));
    if (inner)
        MPI_Comm_free(inner);
    else
        CHECK(hear(0, GO, outer) == 3);
    CHECK(hear(0, WORK, dying) == 2);
    ++*(int *)calls;
    return MPI_SUCCESS;
}

/* Neither has been received on before its callback. */
static void nested_callbacks(void) {
    if (!IS_OPEN_MPI) /* a stated limit */
        return;
    MPI_Comm comms[2];
    int key, calls = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_while_freed, &key, &calls);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        MPI_Comm_set_attr(comms[i], key, i ? NULL : &comms[1]);
    }
    MPI_Comm_free(&comms[0]);
    CHECK(calls == 2);
    MPI_Comm_free_keyval(&key);
}

void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    CHECK(memory);
    return memory;
}

/* A library's handles seldom collide, so the table is given random ones, beside a plain array. */
static void table(void) {
    enum { KEYS = 200 };
    static int owners[2];
    struct table t = {0};
    uintptr_t keys[KEYS];
    void *want[KEYS] = {0};
    size_t used = 0;
    unsigned state = 1;
    for (int k = 0; k < KEYS; k++)
        keys[k] = (uintptr_t)rand_r(&state) * KEYS + k;
    for (int step = 0; step < 5000; step++) {
        int k = rand_r(&state) % (step < 1000 ? 40 : KEYS);
        void *owner = &owners[rand_r(&state) % 2];
        used -= want[k] != NULL;
        if (rand_r(&state) % 3 == 0) {
            table_put(&t, keys[k], want[k] = owner);
        } else {
            table_remove(&t, keys[k], owner);
            want[k] = want[k] == owner ? NULL : want[k];
        }
        used += want[k] != NULL;
        CHECK(t.used == used && (used == 0 || t.size > 2 * used) && t.size < (size_t)4 * KEYS);
        for (k = 0; k < KEYS; k++)
            CHECK(table_get(&t, keys[k]) == want[k]);
    }
    free(t.slots);
}

/* Each has a message of its own, and they are freed in another order than they were made. */
static void many_handles(void) {
    enum { MANY = 300, STRIDE = 7 };
    static MPI_Comm comms[MANY];
    static MPI_Request requests[MANY];
    static int got[MANY];
    for (int i = 0; i < MANY; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        MPI_Recv_init(&got[i], 1, MPI_INT, ANY, WORK, comms[i], &requests[i]);
        arrive(i, WORK, comms[i]), arrive(MANY + i, WORK, comms[i]);
        MPI_Start(&requests[i]);
    }
    for (int step = 0; step < MANY; step++) {
        MPI_Status status;
        int i = step * STRIDE % MANY;
        MPI_Wait(&requests[i], &status);
        CHECK(got[i] == i && status.MPI_TAG == WORK && hear(0, WORK, comms[i]) == MANY + i);
        MPI_Request_free(&requests[i]);
        MPI_Comm_free(&comms[i]);
    }
}

/* Sets every bit that the next call would find in a variable that it does not initialise. */
__attribute__((noinline)) static void soil_the_stack(void) {
    char below[1 << 14];
    memset(below, 0xff, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

/* MPICH's probes leave the bit for MPI_Test_cancelled as they find it. */
static void take_by_probe(int source, MPI_Comm comm) {
    MPI_Message message;
    MPI_Status status = {0};
    int cancelled;
    arrive(0, WORK, comm);
    soil_the_stack();
    MPI_Mprobe(source, WORK, comm, &message, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(!cancelled);
    MPI_Mrecv(&unused, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void probed_statuses(void) {
    for (int i = 0; i < 8; i++)
        take_by_probe(i % 2 ? ANY : 0, MPI_COMM_SELF);
}

/* Receives twelve messages, one by each way to complete a receive that the library matches. */
static void receive_in_every_way(MPI_Comm comm) {
    enum { LONG_LIST = 17 };
    for (int way = 0; way < 8; way++) {
        MPI_Request list[LONG_LIST];
        int done = 0, index[LONG_LIST], count = LONG_LIST - way % 2;
        for (int i = 0; i < count; i++)
            list[i] = MPI_REQUEST_NULL;
        MPI_Irecv(&unused, 1, MPI_INT, way < 4 ? ANY : 0, WORK, comm, &list[1]);
        arrive(0, WORK, comm);
        while (list[1] != MPI_REQUEST_NULL)
            way == 0   ? MPI_Wait(&list[1], MPI_STATUS_IGNORE)
            : way == 1 ? MPI_Test(&list[1], &done, MPI_STATUS_IGNORE)
            : way == 2 ? MPI_Waitall(count, list, MPI_STATUSES_IGNORE)
            : way == 3 ? MPI_Testall(count, list, &done, MPI_STATUSES_IGNORE)
            : way == 4 ? MPI_Waitsome(count, list, &done, index, MPI_STATUSES_IGNORE)
            : way == 5 ? MPI_Testsome(count, list, &done, index, MPI_STATUSES_IGNORE)
            : way == 6 ? MPI_Waitany(count, list, index, MPI_STATUS_IGNORE)
                       : MPI_Testany(count, list, index, &done, MPI_STATUS_IGNORE);
    }
    take_by_probe(0, comm);
    arrive(0, WORK, comm);
    MPI_Recv(&unused, 1, MPI_INT, 0, WORK, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(values, 1, MPI_INT, 0, WORK, &unused, 1, MPI_INT, 0, WORK, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&unused, 1, MPI_INT, 0, WORK, 0, WORK, comm, MPI_STATUS_IGNORE);
}

/* Rank 1 sends eight messages, for half of which a probe has begun to wait. */
static void early_probes(void) {
    for (int i = 0; i < 4; i++) {
        MPI_Message message;
        MPI_Status status = {.MPI_ERROR = 77};
        tell(1, 1, GO, WORLD);
        if (i < 2)
            MPI_Probe(i % 2 ? 1 : ANY, WORK, WORLD, &status);
        else
            MPI_Mprobe(i % 2 ? 1 : ANY, WORK, WORLD, &message, &status);
        CHECK(status.MPI_SOURCE == 1 && status.MPI_TAG == WORK && status.MPI_ERROR == 77);
        if (i < 2)
            hear(1, WORK, WORLD);
        else
            MPI_Mrecv(&unused, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        hear(1, SENT, WORLD);
    }
}

/* The test reads the figures of this communicator. A cancelled receive has no part in them. */
static void counted(void) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_name(comm, "counted");
    receive_in_every_way(comm);
    MPI_Irecv(&unused, 1, MPI_INT, 0, WORK, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void use_a_communicator(int round) {
    MPI_Comm comm;
    MPI_Group group;
    MPI_Datatype pair;
    MPI_Request request;
    MPI_Message message;
    MPI_Comm_group(MPI_COMM_SELF, &group);
    MPI_Comm_create_group(MPI_COMM_SELF, group, WORK, &comm);
    MPI_Group_free(&group);
    receive_in_every_way(comm);

    for (int i = 0; i < 6; i++)
        arrive(i, WORK, comm);
    MPI_Mprobe(ANY, WORK, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&unused, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Recv(&unused, 1, MPI_INT, ANY, WORK, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&unused, 1, MPI_INT, MPI_PROC_NULL, WORK, ANY, WORK, comm, MPI_STATUS_IGNORE);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Recv_init(values, 1, pair, ANY, WORK, comm, &request);
    MPI_Type_free(&pair);
    MPI_Start(&request);
    MPI_Request_free(&request);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (!library_has(0, WORK, comm)) {
        MPI_Isendrecv(values, 1, MPI_INT, MPI_PROC_NULL, WORK, &unused, 1, MPI_INT, ANY, WORK, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
#endif
    while (library_has(0, WORK, comm)) /* those that are held go with the communicator */
        hear(0, WORK, comm);
    (round % 2 ? MPI_Comm_free : MPI_Comm_disconnect)(&comm);
}

static long in_use(void) { return (long)(mallinfo2().uordblks + mallinfo2().hblkhd); }

/* A library's pools stop growing in time. The smallest leak would take 32 bytes in every other round. */
static void memory(void) {
    enum { MEASURED = 300, TRIES = 10 };
    for (int try = 0;; try++) {
        long before = in_use();
        for (int round = 0; round < MEASURED; round++)
            use_a_communicator(round);
        if (in_use() - before < 8L * MEASURED)
            return;
        CHECK(try < TRIES);
    }
}

enum { LONG_RUN = 400 };

static void send_from(int source, int count) {
    if (source)
        have_sent(source, count);
    while (!source && count-- > 0)
        arrive(0, WORK, WORLD);
}

/* The library passes the victim over in a long run of answers, after as many in which it was looked for in vain. */
static void starve_late(int favoured, int victim, void (*between)(void)) {
    MPI_Request list[2];
    MPI_Irecv(&values[1], 1, MPI_INT, victim, WORK, WORLD, &list[1]);
    send_from(favoured, 2 * LONG_RUN);
    for (int step = 0; step < 2 * LONG_RUN; step++) {
        if (step == LONG_RUN)
            between(), send_from(victim, 1);
        MPI_Irecv(&values[0], 1, MPI_INT, favoured, WORK, WORLD, &list[0]);
        CHECK(wait_any(2, list, MPI_STATUS_IGNORE) == 0);
    }
    CHECK(wait_any(2, list, MPI_STATUS_IGNORE) == 1);
}

static void wait_for(int source) {
    MPI_Request request;
    MPI_Irecv(&unused, 1, MPI_INT, source, IDLE, WORLD, &request);
    arrive(0, IDLE, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void stay_busy(void) { wait_for(0); /* while others' messages may be piling up */ }
static void probe_in_vain(void) { look(IDLE, WORLD); }
static void wait_for_a_message(void) { wait_for(ANY); }

/* The test reads how much of each rank's starvation was seen. */
static void sampling(void) {
    starve_late(1, 0, stay_busy);
    starve_late(2, 1, probe_in_vain);
    starve_late(1, 2, wait_for_a_message);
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

#define CASE(run)                                                                                                      \
    { #run, run }

static void *run_case(void *name) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(idle_tags),        CASE(cancelled),     CASE(in_the_network), CASE(shared_handles),
                 CASE(new_lists),        CASE(many_lists),    CASE(lists_of_sends), CASE(gaps),
                 CASE(pool_order),       CASE(pool_of_two),   CASE(split_pool),     CASE(hints),
                 CASE(slow_search),      CASE(moments),       CASE(yielding),       CASE(read_ahead),
                 CASE(lone_messages),    CASE(started_twice), CASE(suspended),      CASE(copied_sends),
                 CASE(nested_callbacks), CASE(table),         CASE(many_handles),   CASE(early_probes),
                 CASE(counted),          CASE(memory),        CASE(sampling),       CASE(matched_earlier),
                 CASE(deep_backlog),     CASE(unheard_of),    CASE(probed_statuses)};
    int i = 0;
    while (strcmp(cases[i].name, name) != 0)
        CHECK(++i < LENGTH(cases));
    cases[i].run();
    return NULL;
}

int main(int argc, char **argv) {
    mallopt(M_PERTURB, 0xa5); /* so that memory which is freed, or not yet set, holds nothing of use */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
    if (rank_in(WORLD) == 0) {
        for (int i = 1; i < argc; i++) { /* turns are kept for each thread, so each case begins with none */
            pthread_t thread;
            CHECK(!pthread_create(&thread, NULL, run_case, argv[i]) && !pthread_join(thread, NULL));
        }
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
