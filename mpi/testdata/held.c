/* mpirun -n 2 held [session]
 *
 * Makes every receiving call while fairmatch holds the messages, and writes what came of it to the file
 * "transcript", which must be that of the library alone. Both ranks do the same to each other. Before each case, each
 * sends three messages, with the tags A, B and A; after it, each receives what is left. */
#include "program.h"
#include <fcntl.h>
#include <limits.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5 /* which has much of MPI 4, and says 3 */
#define MPI_4
#endif
#define SAY(...) (void)(rank == 0 && dprintf(transcript, __VA_ARGS__))

enum { A = 1, B, UNUSED, REPLY, SYNC, END };
enum { SMALL = 6, LARGE = 30000, ROOM = 2 * LARGE }; /* in ints; the large go by rendezvous */
static int transcript, rank, sent[3][LARGE], in[ROOM], other[ROOM], reply[ROOM], cases, cases_held;
static MPI_Request sends[3];

/* What a case works with: the peer, the size of the messages, and the arguments of its receives. */
static MPI_Comm comm;
static MPI_Datatype type;
static int peer, size, count, source, tag;
#define INTO(buffer) buffer, count, type, source, tag, comm
#define REPLYING reply, size, MPI_INT, peer, REPLY
#define REPLACING in, count, type, peer, REPLY, source, tag, comm

static void show_data(int *buffer) {
    unsigned sum = 0;
    for (int i = 0; i < 2 * size; i++)
        sum = sum * 31 + buffer[i], buffer[i] = 0;
    SAY(" data %08x", sum);
}

static void show_status(const MPI_Status *status) {
    int n, cancelled;
    MPI_Test_cancelled(status, &cancelled);
    MPI_Get_count(status, MPI_INT, &n);
    if (cancelled)
        SAY(" cancelled");
    else
        SAY(" [from %d tag %d count %d]", status->MPI_SOURCE, status->MPI_TAG, n);
}

/* MPICH returns success once the program's handler has had the error. */
static int handled;

static int ok(int error) {
    int class, failed = error || handled;
    handled = 0;
    MPI_Error_class(error, &class);
    if (error)
        SAY(" error %d", class);
    return !failed;
}

static void show(int error, const MPI_Status *status) {
    if (ok(error) && status)
        show_status(status);
    show_data(in);
}

static void synchronize(void) {
    tell(0, peer, SYNC, comm);
    hear(peer, SYNC, comm);
}

static void hold(int synchronous) {
    int found;
    for (int m = 0; m < 3; m++) {
        for (int i = 0; i < size; i++)
            sent[m][i] = cases * 7 + m * 1000 + i;
        (synchronous ? MPI_Issend : MPI_Isend)(sent[m], size, MPI_INT, peer, m == 1 ? B : A, comm, &sends[m]);
    }
    synchronize();
    MPI_Iprobe(ANY, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
    CHECK(found);
    cases++, cases_held += !library_has(peer, B, comm);
}

static void receive_the_rest(void) {
    MPI_Request request;
    MPI_Status status;
    tell(0, peer, END, comm);
    SAY("; left");
    do {
        MPI_Irecv(in, ROOM, MPI_INT, peer, MPI_ANY_TAG, comm, &request);
        await(&request, &status);
        show(MPI_SUCCESS, &status);
    } while (status.MPI_TAG != END);
    for (int m = 0; m < 3; m++)
        await(&sends[m], MPI_STATUS_IGNORE);
    SAY("\n");
}

/* The ways to complete a request. It is the last of three, behind a null one and an inactive one. */
enum { WAIT, TEST, WAITANY, TESTANY, WAITALL, TESTALL, WAITSOME, TESTSOME, GET, GET_ANY, GET_ALL, GET_SOME };
static const char *completions[] = {
    "Wait",           "Test",           "Waitany",         "Testany",    "Waitall",
    "Testall",        "Waitsome",       "Testsome",        "get_status",
#if MPI_VERSION >= 5
    "get_status_any", "get_status_all", "get_status_some",
#endif
};
static int completion, ignoring, truncating;

static int try_to_complete(MPI_Request *r, int *done, int *index, MPI_Status *statuses) {
    MPI_Status *all = ignoring ? MPI_STATUSES_IGNORE : statuses, *some = ignoring ? all : all + 2;
    MPI_Status *one = ignoring ? MPI_STATUS_IGNORE : some;
    switch (completion) {
    case WAIT:
        return MPI_Wait(&r[2], one);
    case TEST:
        return MPI_Test(&r[2], done, one);
    case WAITANY:
        return MPI_Waitany(3, r, index, one);
    case TESTANY:
        return MPI_Testany(3, r, index, done, one);
    case WAITALL:
        return MPI_Waitall(3, r, all);
    case TESTALL:
        return MPI_Testall(3, r, done, all);
    case WAITSOME:
        return MPI_Waitsome(3, r, done, index, some);
    case TESTSOME:
        return MPI_Testsome(3, r, done, index, some);
#if MPI_VERSION >= 5
    case GET_ANY:
        return MPI_Request_get_status_any(3, r, index, done, one);
    case GET_ALL:
        return MPI_Request_get_status_all(3, r, done, all);
    case GET_SOME:
        return MPI_Request_get_status_some(3, r, done, index, some);
#endif
    default:
        return MPI_Request_get_status(r[2], done, one);
    }
}

static void complete(MPI_Request *request) {
    MPI_Request r[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, *request};
    MPI_Status statuses[5] = {{0}};
    int done = 1, index[3] = {2}, error;
    if (!truncating) /* after an error, Open MPI may free an inactive one too */
        MPI_Recv_init(other, 1, MPI_INT, ANY, A, comm, &r[1]);
    while (!(error = try_to_complete(r, &done, index, statuses)) && !handled && !done)
        usleep(20), done = 1;
    int failed = error || handled;
    show(error, ignoring ? NULL : &statuses[2]);
    if (failed && (completion == WAITALL || completion == TESTALL) && !ignoring)
        ok(statuses[2].MPI_ERROR);
    if (!failed)
        SAY(" done %d index %d handle %s", done, *index, r[2] == *request ? "kept" : "null");
    if (completion >= GET)
        ok(MPI_Wait(&r[2], MPI_STATUS_IGNORE));
    CHECK(r[2] == *request || r[2] == MPI_REQUEST_NULL);
    if (!truncating)
        MPI_Request_free(&r[1]);
    *request = r[2];
}

static MPI_Status st;
static MPI_Request req;
static MPI_Message msg;

static void then_complete(int error) {
    if (ok(error))
        complete(&req);
}

/* MPICH leaves the status of MPI_Isendrecv unset. */
static void then_wait(int error) { show(error ?: MPI_Wait(&req, MPI_STATUS_IGNORE), NULL); }

/* The third start finds no message with tag A, so the library gets it. Open MPI may free a request that fails. */
static void then_start_thrice(int error) {
    if (!ok(error))
        return;
    for (int i = 0; i < (truncating ? 1 : 3); i++) {
        ok(i == 1 ? MPI_Startall(1, &req) : MPI_Start(&req));
        if (i == 2)
            MPI_Send(sent[0], SMALL, MPI_INT, peer, A, comm);
        complete(&req);
    }
    if (req != MPI_REQUEST_NULL)
        MPI_Request_free(&req);
}

/* In a trace, each must keep its own message. */
static void pending_on_two_communicators(void) {
    MPI_Comm comms[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(comm, &comms[i]);
        MPI_Irecv(i ? in : other, count, type, source, i, comms[i], &requests[i]);
    }
    synchronize();
    for (int i = 0; i < 2; i++) {
        MPI_Send(sent[i], size, MPI_INT, peer, i, comms[i]);
        MPI_Wait(&requests[i], &st);
        show_status(&st);
        MPI_Comm_free(&comms[i]);
    }
    show_data(in), show_data(other);
}

static void recv(void) { show(MPI_Recv(INTO(in), &st), &st); }
static void recv_ignoring(void) { show(MPI_Recv(INTO(in), MPI_STATUS_IGNORE), NULL); }
static void irecv(void) { then_complete(MPI_Irecv(INTO(in), &req)); }
static void persistent(void) { then_start_thrice(MPI_Recv_init(INTO(in), &req)); }
static void sendrecv(void) { show(MPI_Sendrecv(sent[0], SMALL, MPI_INT, peer, REPLY, INTO(in), &st), &st); }
static void sendrecv_to_null(void) { show(MPI_Sendrecv(reply, 1, MPI_INT, MPI_PROC_NULL, 0, INTO(in), &st), &st); }

/* Large replies need their receive posted first. It shows that they hold the buffer's old contents. */
static void replying(void (*call)(void)) {
    MPI_Request request;
    for (int i = 0; i < 2 * size; i++)
        in[i] = reply[i] = -i;
    MPI_Irecv(other, ROOM, MPI_INT, peer, REPLY, comm, &request);
    call();
    await(&request, &st);
    show_status(&st), show_data(other);
}

static void sendrecv_large(void) { show(MPI_Sendrecv(REPLYING, INTO(in), &st), &st); }
static void replace(void) { show(MPI_Sendrecv_replace(REPLACING, &st), &st); }
#ifdef MPI_4
static void isendrecv(void) { then_wait(MPI_Isendrecv(REPLYING, INTO(in), &req)); }
static void isendrecv_replace(void) { then_wait(MPI_Isendrecv_replace(REPLACING, &req)); }
#endif

/* The field MPI_ERROR is the program's. */
static void probe(void) {
    st.MPI_ERROR = 77;
    show(MPI_Probe(source, tag, comm, &st), &st);
    CHECK(st.MPI_ERROR == 77 || source == MPI_PROC_NULL);
}

static void iprobe(void) {
    int found = -1;
    show(MPI_Iprobe(source, tag, comm, &found, &st), &st);
    SAY(" found %d", found);
}

static void mprobe(void) {
    if (!ok(MPI_Mprobe(source, tag, comm, &msg, &st)))
        return;
    show_status(&st);
    SAY(" no_proc %d", msg == MPI_MESSAGE_NO_PROC);
    recv(); /* the next one */
    show(MPI_Mrecv(in, count, type, &msg, &st), &st);
    CHECK(msg == MPI_MESSAGE_NULL);
}

static void improbe(void) {
    int found;
    if (ok(MPI_Improbe(source, tag, comm, &found, &msg, MPI_STATUS_IGNORE)) && found)
        then_complete(MPI_Imrecv(in, count, type, &msg, &req));
}

#if MPI_VERSION >= 4
static void recv_c(void) { show(MPI_Recv_c(INTO(in), &st), &st); }
static void irecv_c(void) { then_complete(MPI_Irecv_c(INTO(in), &req)); }
static void persistent_c(void) { then_start_thrice(MPI_Recv_init_c(INTO(in), &req)); }
static void sendrecv_c(void) { show(MPI_Sendrecv_c(REPLYING, INTO(in), &st), &st); }
static void replace_c(void) { show(MPI_Sendrecv_replace_c(REPLACING, &st), &st); }
static void isendrecv_c(void) { then_wait(MPI_Isendrecv_c(REPLYING, INTO(in), &req)); }
static void isendrecv_replace_c(void) { then_wait(MPI_Isendrecv_replace_c(REPLACING, &req)); }
static void mrecv_c(void) {
    show(MPI_Mprobe(source, tag, comm, &msg, &st) ?: MPI_Mrecv_c(in, count, type, &msg, &st), &st);
}
static void count_beyond_int(void) {
    show(MPI_Recv_c(in, ((MPI_Count)1 << 32) + 1, type, source, tag, comm, &st), &st);
}
#endif

static void misses(void) {
    int found;
    MPI_Iprobe(source, UNUSED, comm, &found, &st);
    CHECK(!found);
    for (int i = 0; i < 3; i++) {
        found = 1, msg = MPI_MESSAGE_NO_PROC;
        MPI_Improbe(source, UNUSED, comm, &found, &msg, &st);
        CHECK(!found && msg == MPI_MESSAGE_NULL);
    }
}

/* A receive that has no message yet is left as it is by every call that does not wait. */
static void incomplete(void) {
    MPI_Request r[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[5];
    MPI_Recv_init(in, count, type, source, UNUSED, comm, &r[2]);
    MPI_Start(&r[2]);
    for (completion = TEST; completion < LENGTH(completions); completion += completion < TESTSOME ? 2 : 1) {
        int done = 1, index[3] = {2};
        ok(try_to_complete(r, &done, index, statuses));
        SAY(" done %d index %d", done, *index);
    }
    synchronize();
    MPI_Send(sent[0], SMALL, MPI_INT, peer, UNUSED, comm);
    show(MPI_Wait(&r[2], &st), &st);
    MPI_Request_free(&r[2]);
}

enum { ALWAYS_A_TAG = 32767 };

/* Without a world, it is only the highest that is known. */
static int highest_tag(void) {
    int has_world, *highest = &(int){ALWAYS_A_TAG};
    MPI_Initialized(&has_world);
    if (has_world)
        MPI_Comm_get_attr(WORLD, MPI_TAG_UB, (void *)&highest, &(int){0});
    return *highest;
}

static void lowest_and_highest_tags(void) {
    for (int i = 0; i < 2; i++) {
        tell(i, peer, i * highest_tag(), comm);
        synchronize();
        usleep(100);
        MPI_Iprobe(ANY, UNUSED, comm, &(int){0}, &st);
        CHECK(hear(source, i * highest_tag(), comm) == i);
    }
}

#if MPICH_NUMVERSION >= 40300000
static void is_complete(void) {
    for (int i = 0; i < 2; i++) {
        MPI_Recv_init(in, count, type, source, i ? UNUSED : tag, comm, &req);
        MPI_Start(&req);
        while (!i && !MPIX_Request_is_complete(req))
            MPI_Iprobe(ANY, UNUSED, comm, &(int){0}, &st);
        SAY(" complete %d", MPIX_Request_is_complete(req));
        MPI_Cancel(&req);
        complete(&req);
        MPI_Request_free(&req);
    }
}
#endif

/* A receive that has its message cannot be cancelled. One that has none can, and can be started again. */
static void cancel(void) {
    for (int i = 0; i < 2; i++) {
        int wanted = i ? UNUSED : tag;
        MPI_Irecv(in, count, type, source, wanted, comm, &req);
        MPI_Cancel(&req);
        complete(&req);
        MPI_Recv_init(in, count, type, source, wanted, comm, &req);
        for (int again = 0; again <= i; again++) {
            MPI_Start(&req);
            MPI_Cancel(&req);
            complete(&req);
        }
        MPI_Request_free(&req);
    }
}

static void free_active_requests(void) {
    static int unread[2][LARGE];
    MPI_Irecv(INTO(unread[0]), &req);
    MPI_Request_free(&req);
    MPI_Recv_init(INTO(unread[1]), &req);
    MPI_Start(&req);
    MPI_Request_free(&req);
    CHECK(req == MPI_REQUEST_NULL);
    MPI_Recv_init(in, count, type, source, B + (tag == MPI_ANY_TAG) * (A - B), comm, &req); /* may get that handle */
    complete(&req);
    MPI_Start(&req);
    complete(&req);
    MPI_Request_free(&req);
}

/* Persistent sends, and receives with and without a message, in one array. */
static void startall(void) {
    MPI_Request r[3];
    MPI_Status statuses[3];
    MPI_Recv_init(other, ROOM, MPI_INT, source, REPLY, comm, &r[0]);
    MPI_Send_init(REPLYING, comm, &r[1]);
    MPI_Recv_init(INTO(in), &r[2]);
    for (int i = 0; i < 2; i++) {
        MPI_Startall(3, r);
        show(MPI_Waitall(3, r, statuses), &statuses[2]);
        show_status(&statuses[0]);
    }
    for (int i = 0; i < 3; i++)
        MPI_Request_free(&r[i]);
}

static MPI_Datatype every_other_int(void) {
    MPI_Datatype vector;
    MPI_Type_vector(size, 1, 2, MPI_INT, &vector);
    MPI_Type_commit(&vector);
    return vector;
}

static void free_datatypes(void) {
    MPI_Datatype vector = every_other_int(), successor;
    MPI_Recv_init(in, 1, vector, source, tag, comm, &req);
    MPI_Type_free(&vector);
    MPI_Type_contiguous(2, MPI_INT, &successor); /* may get that handle */
    MPI_Type_commit(&successor);
    then_start_thrice(MPI_SUCCESS);
    MPI_Type_free(&successor);
}

static void no_early_completion(void) {
    int done;
    probe(), iprobe();
    MPI_Recv_init(INTO(in), &req);
    synchronize(), synchronize();
    for (int m = 0; m < 3; m++) {
        MPI_Test(&sends[m], &done, MPI_STATUS_IGNORE);
        CHECK(!done);
    }
    synchronize();
    MPI_Request_free(&req);
}

/* Both libraries make communicators with messages of their own, on the parent and with the caller's tag. Each rank in
 * turn is late, and polls meanwhile. A slow peer can only hide a fault. */
static void poll_if(int late) {
    synchronize();
    for (int i = 0, found; late && i < 100; i++, usleep(100))
        MPI_Iprobe(ANY, i % 2 ? MPI_ANY_TAG : B, comm, &found, MPI_STATUS_IGNORE);
}

static void use_and_free(MPI_Comm *made, int to) {
    int found;
    MPI_Iprobe(ANY, A, *made, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    show(MPI_Sendrecv(sent[0], SMALL, MPI_INT, to, B, in, SMALL, MPI_INT, ANY, MPI_ANY_TAG, *made, &st), &st);
    MPI_Comm_free(made);
}

static void make_communicators(void) {
    MPI_Comm made, self;
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    MPI_Comm_split(comm, rank, 0, &self);
    int own_tag = size == SMALL ? 0 : highest_tag();
    for (int late = 0; late < 2; late++) {
        poll_if(rank == late);
        MPI_Comm_create_group(comm, group, own_tag, &made);
        use_and_free(&made, peer);
        poll_if(rank == late);
        MPI_Intercomm_create(self, 0, comm, peer, own_tag, &made);
        use_and_free(&made, 0);
        poll_if(rank == late);
        MPI_Comm_idup(comm, &made, &req);
        await(&req, MPI_STATUS_IGNORE);
        use_and_free(&made, peer);
    }
    ok(MPI_Comm_create_group(comm, MPI_GROUP_EMPTY, own_tag, &made));
    CHECK(made == MPI_COMM_NULL);
    MPI_Comm_free(&self);
    MPI_Group_free(&group);
}

static void collectives(void) {
    for (int late = 0; late < 2; late++) {
        poll_if(rank == late);
        show(MPI_Alltoall(sent[0], size / 2, MPI_INT, in, size / 2, MPI_INT, comm), NULL);
        poll_if(rank == late);
        memcpy(in, sent[1], size * sizeof *in);
        show(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, in, size / 2, MPI_INT, comm), NULL);
        poll_if(rank == late);
        then_wait(MPI_Iallreduce(sent[2], in, size, MPI_INT, MPI_SUM, comm, &req));
    }
}

static void files(void) {
    MPI_File file;
    MPI_Datatype vector = every_other_int();
    poll_if(rank);
    CHECK(!MPI_File_open(comm, "held.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                         &file));
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, vector, "native", MPI_INFO_NULL);
    ok(MPI_File_write_all(file, sent[rank], size, MPI_INT, &st));
    MPI_File_sync(file), MPI_Barrier(comm), MPI_File_sync(file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    show(MPI_File_read_ordered(file, in, size, MPI_INT, &st), NULL);
    then_wait(MPI_File_iread_at_all(file, 0, in, 2 * size, MPI_INT, &req));
    MPI_File_close(&file);
    MPI_Type_free(&vector);
}

#ifdef MPI_4
static void partitioned(void) {
    MPI_Request r[2];
    MPI_Psend_init(sent[2], 2, size / 2, MPI_INT, peer, UNUSED, comm, MPI_INFO_NULL, &r[0]);
    poll_if(rank);
    MPI_Precv_init(in, 2, size / 2, MPI_INT, peer, UNUSED, comm, MPI_INFO_NULL, &r[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Status statuses[2];
        MPI_Startall(2, r);
        MPI_Pready_range(0, 1, r[0]);
        show(MPI_Waitall(2, r, i ? statuses : MPI_STATUSES_IGNORE), i ? &statuses[1] : NULL);
    }
    MPI_Request_free(&r[0]), MPI_Request_free(&r[1]);
}
#endif

/* What a case is tried with, beyond the four patterns and the two sizes. */
enum { COMPLETIONS = 1, ERRORS = 2, NULL_SOURCE = 4, VECTOR = 8, RECEIVES = ERRORS | NULL_SOURCE | VECTOR };
/* How it is run. */
enum { REPLIES = 16, SYNCHRONOUS = 32, ONE_PATTERN = 64 };
#define CASE(call, traits)                                                                                             \
    { #call, call, traits }
static const struct test {
    const char *name;
    void (*call)(void);
    int traits;
} tests[] = {
    CASE(recv, RECEIVES),
    CASE(recv_ignoring, RECEIVES),
    CASE(irecv, RECEIVES | COMPLETIONS),
    CASE(persistent, RECEIVES | COMPLETIONS),
    CASE(sendrecv, RECEIVES),
    CASE(sendrecv_to_null, RECEIVES),
    CASE(sendrecv_large, RECEIVES | REPLIES),
    CASE(replace, RECEIVES | REPLIES),
    CASE(probe, NULL_SOURCE),
    CASE(iprobe, NULL_SOURCE),
    CASE(mprobe, NULL_SOURCE | VECTOR),
    CASE(improbe, NULL_SOURCE | VECTOR | COMPLETIONS),
#ifdef MPI_4
    CASE(isendrecv, VECTOR | REPLIES),
    CASE(isendrecv_replace, REPLIES), /* with a vector, MPICH sends bytes that it never set */
    CASE(partitioned, ONE_PATTERN),
#endif
#if MPI_VERSION >= 4
    CASE(recv_c, RECEIVES),
    CASE(irecv_c, RECEIVES),
    CASE(persistent_c, RECEIVES),
    CASE(sendrecv_c, RECEIVES | REPLIES),
    CASE(replace_c, RECEIVES | REPLIES),
    CASE(isendrecv_c, VECTOR | REPLIES),
    CASE(isendrecv_replace_c, REPLIES),
    CASE(mrecv_c, VECTOR),
    CASE(count_beyond_int, 0),
#endif
#if MPICH_NUMVERSION >= 40300000
    CASE(is_complete, 0),
#endif
    CASE(misses, 0),
    CASE(incomplete, 0),
    CASE(lowest_and_highest_tags, 0),
    CASE(pending_on_two_communicators, ONE_PATTERN),
    CASE(cancel, COMPLETIONS),
    CASE(free_active_requests, 0),
    CASE(startall, 0),
    CASE(free_datatypes, 0),
    CASE(no_early_completion, SYNCHRONOUS),
    CASE(make_communicators, ONE_PATTERN),
    CASE(collectives, ONE_PATTERN),
    CASE(files, ONE_PATTERN),
};

static void begin(const char *name, const char *variant, int synchronous) {
    char comm_name[MPI_MAX_OBJECT_NAME];
    MPI_Comm_get_name(comm, comm_name, &(int){0});
    SAY("%s (%s, %s) of %d ints from %d with tag %d on %s:", name, variant, completions[completion], size, source, tag,
        comm_name);
    hold(synchronous);
}

static void reset(void) {
    type = MPI_INT, count = size, source = ANY, tag = A, completion = WAIT, ignoring = truncating = 0;
}

static void run(const struct test *t, const char *variant) {
    begin(t->name, variant, t->traits & SYNCHRONOUS);
    t->traits &REPLIES ? replying(t->call) : t->call();
    receive_the_rest();
    reset();
}

static void run_patterns(int with_one_pattern) {
    reset();
    for (const struct test *t = tests; t < tests + LENGTH(tests); t++)
        for (int p = 0; p < (t->traits & ONE_PATTERN ? with_one_pattern : 4); p++) {
            source = p & 1 ? peer : ANY, tag = p & 2 ? MPI_ANY_TAG : A;
            run(t, "plain");
        }
}

static void run_variants(const struct test *t) {
    for (int i = 0; t->traits & COMPLETIONS && i < 2 * LENGTH(completions); i++) {
        completion = i / 2, ignoring = i % 2;
        run(t, ignoring ? "no status" : "plain");
    }
    if (t->traits & NULL_SOURCE) {
        source = MPI_PROC_NULL;
        run(t, "null source");
    }
    if (t->traits & VECTOR) {
        MPI_Datatype vector = every_other_int();
        type = vector, count = 1;
        run(t, "vector");
        MPI_Type_free(&vector);
    }
}

static void handle_errors_on_the_world(MPI_Errhandler handler) {
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

static void run_errors(const struct test *t) {
    for (int i = 0; t->traits & ERRORS && i < (t->traits & COMPLETIONS ? 2 * GET : 1); i++) {
        count = size / 2, completion = i / 2, ignoring = i % 2, truncating = 1;
#if defined OPEN_MPI && OMPI_MAJOR_VERSION < 5
        /* Given statuses, which the figures need, it returns no error for a persistent request. */
        ignoring &= completion != WAITALL;
#endif
        if (completion >= WAITANY) /* MPICH raises their errors there */
            handle_errors_on_the_world(MPI_ERRORS_RETURN);
        run(t, ignoring ? "truncated, no status" : "truncated");
        if (t->traits & COMPLETIONS)
            handle_errors_on_the_world(MPI_ERRORS_ARE_FATAL);
    }
    if (t->traits & REPLIES || !(t->traits & (ERRORS | NULL_SOURCE)))
        return;
    source = 99, run(t, "bad source");
    source = 2, run(t, "bad source");
    tag = -99, run(t, "bad tag");
    if (highest_tag() > ALWAYS_A_TAG && highest_tag() < INT_MAX)
        tag = highest_tag() + 1, run(t, "bad tag");
    if (!(t->traits & ERRORS))
        return;
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(size, MPI_INT, &uncommitted);
    count = size - 1, truncating = 1, run(t, "truncated by one");
    count = -1, run(t, "bad count");
    type = MPI_DATATYPE_NULL, run(t, "null datatype");
    type = uncommitted, run(t, "uncommitted datatype");
    MPI_Type_free(&uncommitted);
}

/* None of these mistakes may cost the program a message. */
static void null_pointers(void) {
    int found;
    ok(MPI_Recv(INTO(NULL), &st));
    ok(MPI_Irecv(INTO(in), NULL));
    ok(MPI_Recv_init(INTO(in), NULL));
    ok(MPI_Recv(in, count, type, source, tag, MPI_COMM_NULL, &st));
#ifdef MPICH /* Open MPI does not check these, or takes a null status as one to ignore */
    ok(MPI_Iprobe(source, tag, comm, NULL, &st));
    ok(MPI_Iprobe(source, tag, comm, &found, NULL));
    ok(MPI_Improbe(source, tag, comm, &found, NULL, &st));
    ok(MPI_Mprobe(source, tag, comm, NULL, &st));
    ok(MPI_Comm_free(NULL));
    ok(MPI_Comm_disconnect(NULL));
#else
    MPI_Comm made;
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    ok(MPI_Comm_create_group(comm, group, -1, &made)), ok(MPI_Comm_create_group(MPI_COMM_NULL, group, A, &made));
    ok(MPI_Comm_create_group(comm, MPI_GROUP_NULL, A, &made)), ok(MPI_Comm_create_group(comm, group, A, NULL));
    ok(MPI_Intercomm_create(MPI_COMM_NULL, 0, comm, peer, A, &made));
    MPI_Group_free(&group);
#endif
    MPI_Recv_init(INTO(in), &req);
    MPI_Start(&req);
    ok(MPI_Start(NULL)), ok(MPI_Startall(1, NULL)), ok(MPI_Cancel(NULL)), ok(MPI_Request_free(NULL));
    ok(MPI_Wait(NULL, &st)), ok(MPI_Test(NULL, &found, &st)), ok(MPI_Test(&req, NULL, &st));
    ok(MPI_Waitall(1, NULL, &st)), ok(MPI_Testall(1, &req, NULL, &st));
    ok(MPI_Waitsome(1, NULL, &found, &found, &st)), ok(MPI_Testsome(1, &req, NULL, &found, &st));
    ok(MPI_Waitany(1, NULL, &found, &st)), ok(MPI_Waitany(1, &req, NULL, &st));
    ok(MPI_Testany(1, &req, &found, NULL, &st));
    show(MPI_Wait(&req, &st), &st);
    MPI_Request_free(&req);
}

static void empty_lists(void) {
    int index = 0, done = 0;
    MPI_Recv_init(INTO(in), &req);
    for (volatile int n = -1; n <= 1; n++) { /* the last has one that is inactive */
        ok(MPI_Waitall(n, &req, &st));
        ok(MPI_Waitany(n, &req, &index, &st));
        SAY(" index %d", n < 0 ? 0 : index);
        ok(MPI_Testany(n, &req, &index, &done, &st));
        SAY(" done %d", n < 0 ? 0 : done);
        ok(MPI_Waitsome(n, &req, &done, &index, &st));
        SAY(" done %d", n < 0 ? 0 : done);
        ok(MPI_Startall(n, &req));
    }
    show(MPI_Wait(&req, &st), &st);
    MPI_Request_free(&req);
}

static void bad_sends(void) {
    const int bad[][2] = {{2, REPLY}, {-99, REPLY}, {peer, MPI_ANY_TAG}, {peer, (int)(highest_tag() + 1U)}};
    for (int i = 0; i < LENGTH(bad); i++) {
        ok(MPI_Sendrecv(reply, 1, MPI_INT, bad[i][0], bad[i][1], INTO(in), &st));
        ok(MPI_Sendrecv_replace(in, count, type, bad[i][0], bad[i][1], source, tag, comm, &st));
    }
#ifdef MPI_4
    ok(MPI_Isendrecv(reply, -1, MPI_INT, peer, REPLY, INTO(in), &req));
    ok(MPI_Isendrecv(reply, 1, MPI_DATATYPE_NULL, peer, REPLY, INTO(in), &req));
    ok(MPI_Isendrecv(REPLYING, in, -1, type, source, tag, comm, &req));
#endif
}

/* These are the ends of what is allowed. */
static void unusual_sends(void) {
    show(MPI_Sendrecv_replace(in, count, type, MPI_PROC_NULL, 0, source, tag, comm, &st), &st);
    show(MPI_Sendrecv_replace(in, count, type, peer, highest_tag(), source, B, comm, MPI_STATUS_IGNORE), NULL);
#ifdef MPI_4
#ifdef MPICH /* which takes any type for an empty message */
    then_wait(MPI_Isendrecv(reply, 0, MPI_DATATYPE_NULL, peer, 0, INTO(in), &req));
#else
    then_wait(MPI_Isendrecv(reply, 0, MPI_INT, peer, 0, INTO(in), &req));
#endif
    for (int i = 0; i < 2; i++) { /* no message that is held fits these */
        int from = i ? peer : MPI_PROC_NULL;
        memcpy(in, sent[i], size * sizeof *in);
        then_wait(MPI_Isendrecv_replace(in, count, type, from, UNUSED, from, UNUSED, comm, &req));
        then_wait(MPI_Isendrecv(sent[2], size, type, from, UNUSED, in, count, type, from, UNUSED, comm, &req));
    }
#endif
    show(MPI_Sendrecv_replace(in, count, type, peer, UNUSED, source, UNUSED, comm, MPI_STATUS_IGNORE), NULL);
}

static void free_the_world(void) { ok(MPI_Comm_free(&(MPI_Comm){WORLD})); }

static void run_mistakes(void) {
    static const struct test mistakes[] = {CASE(null_pointers, 0), CASE(empty_lists, 0), CASE(bad_sends, 0),
                                           CASE(unusual_sends, 0), CASE(free_the_world, 0)};
    handle_errors_on_the_world(MPI_ERRORS_RETURN);
    for (int i = 0; i < LENGTH(mistakes); i++)
        run(&mistakes[i], "plain");
    handle_errors_on_the_world(MPI_ERRORS_ARE_FATAL);
}

static void report_error(MPI_Comm *on, int *error, ...) {
    SAY(" handler on %s:", *on == comm ? "the communicator" : "another");
    ok(*error);
    handled = 1;
#ifdef OPEN_MPI /* MPICH may hold a lock of its own */
    MPI_Iprobe(peer, UNUSED, *on, &(int){0}, MPI_STATUS_IGNORE);
#endif
}

static void run_errors_with_a_handler(int cases) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(report_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    for (int i = 0; i < cases; i++)
        run_errors(&tests[i]);
}

static void duplicate(const char *name) {
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, name);
}

/* A request keeps its communicator alive, and so the messages on it. */
static void receive_on_a_freed_communicator(void) {
    duplicate("a freed one");
    begin("persistent", "plain", 0);
    MPI_Recv_init(in, count, type, ANY, MPI_ANY_TAG, comm, &req);
    MPI_Comm_free(&comm);
    for (int i = 0; i < 3; i++)
        show(MPI_Start(&req) ?: MPI_Wait(&req, &st), &st);
    MPI_Request_free(&req);
    MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
    SAY("\n");
}

/* The rank sends itself more than fairmatch will hold, so the last is in the library while older ones are not. */
static void receive_behind_a_flood(void) {
    enum { FLOOD = 70000 };
    static int numbers[FLOOD];
    static MPI_Request requests[FLOOD];
    begin("recv", "behind a flood", 0);
    for (int i = 0; i < FLOOD; i++) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, rank, i < FLOOD - 1 ? REPLY : UNUSED, comm, &requests[i]);
    }
    MPI_Recv(in, 1, MPI_INT, ANY, UNUSED, comm, &st);
    CHECK(*in == FLOOD - 1);
#ifdef OPEN_MPI
    CHECK(library_has(rank, REPLY, comm));
#endif
    recv();
    for (int i = 0; i < FLOOD - 1; i++)
        CHECK(hear(i % 3 ? rank : ANY, i % 3 == 1 ? MPI_ANY_TAG : REPLY, comm) == i);
    MPI_Waitall(FLOOD, requests, MPI_STATUSES_IGNORE);
    receive_the_rest();
}

/* Libraries such as PETSc clean up in these callbacks, which for MPI_COMM_SELF run in MPI_Finalize. */
static int receive_in_callback(MPI_Comm dying, int key, void *value, void *state) {
    recv();
    receive_the_rest();
    return MPI_SUCCESS;
}

static void receive_at_the_end_of(MPI_Comm dying) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_in_callback, &key, NULL);
    MPI_Comm_set_attr(dying, key, NULL);
    MPI_Comm_free_keyval(&key);
    begin("recv", "in a callback", 0);
}

static void leave_messages(void) {
    begin("nothing", "plain", 0);
#ifdef MPICH /* which neither frees a communicator nor finalizes with messages of its own */
    for (int m = 0, left = library_has(peer, B, comm); left && m < 3; m++)
        MPI_Recv(other, SMALL, MPI_INT, peer, MPI_ANY_TAG, comm, &st);
#endif
    MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
    SAY("\n");
}

static void say_what_was_held(void) {
    if (rank == 0)
        printf("held in %d of %d cases\n", cases_held, cases);
}

static void run_all(void) {
    MPI_Comm self;
    rank = rank_in(WORLD), peer = 1 - rank;
    for (size = LARGE; size; size = size == LARGE ? SMALL : 0) {
        comm = WORLD;
        run_patterns(1);
        for (int i = 0; i < LENGTH(tests); i++)
            run_variants(&tests[i]);

        /* The world's handler stays fatal. */
        duplicate("one that returns errors");
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        for (int i = 0; i < LENGTH(tests); i++)
            run_errors(&tests[i]);
        MPI_Comm_free(&comm);
    }

    size = SMALL, reset();
    duplicate("one with a handler");
    run_errors_with_a_handler(LENGTH(tests));
    MPI_Comm_disconnect(&comm);

    comm = WORLD;
    run_mistakes();
    receive_behind_a_flood();
    receive_on_a_freed_communicator();
#ifndef MPICH /* a stated limit: it would put off the callback while messages are held */
    duplicate("one being freed");
    receive_at_the_end_of(comm);
    MPI_Comm_free(&(MPI_Comm){comm});
#endif

    MPI_Comm_split(WORLD, rank, 0, &self);
    MPI_Intercomm_create(self, 0, WORLD, peer, UNUSED, &comm);
    MPI_Comm_set_name(comm, "an intercommunicator");
    peer = 0, run_patterns(0), peer = 1 - rank;
    MPI_Comm_free(&comm);

    /* The second may get the first one's handle, and must not get its messages. */
    duplicate("one freed with messages");
    leave_messages();
    MPI_Comm_free(&comm);
    duplicate("its successor");
    run(&tests[0], "plain");
    leave_messages();
    comm = WORLD;
    leave_messages();
    duplicate("one in use during MPI_Finalize");
    receive_at_the_end_of(MPI_COMM_SELF);
}

int main(int argc, char **argv) {
    transcript = open("transcript", O_WRONLY | O_CREAT, 0666);
    if (argc == 1) {
        MPI_Init(&argc, &argv);
        run_all();
        say_what_was_held();
        return MPI_Finalize();
    }
#ifdef MPI_4
    MPI_Session session, brief;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "held", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_set_name(comm, "a session's");
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &brief);
    MPI_Session_finalize(&brief);
    rank = rank_in(comm), peer = 1 - rank, size = SMALL;
    run_patterns(0);
    run_errors_with_a_handler(1); /* which here runs under a lock, since a session may have threads */
    say_what_was_held();
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
#endif
}
