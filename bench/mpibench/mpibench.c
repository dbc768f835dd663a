/* The peer side of the speed comparison: the cases of docs/performance.md, on any MPI library.
 *
 *   mpirun -n 1 mpibench SOCKET [multiple]    matching cases; the rank sends to itself
 *   mpirun -n 2 mpibench SOCKET [multiple]    latency, message rate and bandwidth
 *
 * "multiple" asks for MPI_THREAD_MULTIPLE, which is what a library safe for goroutines offers.
 * Package bench runs it, and ../player.go has what the two say over the socket. */
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define WORLD MPI_COMM_WORLD
enum { IDLE = 1, LIVE = 2, SMALL = 8, LARGE = 1 << 20, WINDOW = 64, DEEPEST = 60000 };
static char out[LARGE], in[LARGE], idle[DEEPEST][SMALL];
static MPI_Request parked[DEEPEST], pair[2], window[WINDOW];
static int rank;

static void send_then_receive(int source) {
    MPI_Isend(out, SMALL, MPI_BYTE, 0, LIVE, WORLD, &pair[0]);
    MPI_Recv(in, SMALL, MPI_BYTE, source, LIVE, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&pair[0], MPI_STATUS_IGNORE);
}
static void unexpected(void) { send_then_receive(0); }
static void anysource(void) { send_then_receive(MPI_ANY_SOURCE); }

static void probemiss(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, LIVE, WORLD, &found, MPI_STATUS_IGNORE);
    if (found)
        MPI_Abort(WORLD, 1);
}

static void posted(void) {
    MPI_Irecv(in, SMALL, MPI_BYTE, 0, LIVE, WORLD, &pair[0]);
    MPI_Send(out, SMALL, MPI_BYTE, 0, LIVE, WORLD);
    MPI_Wait(&pair[0], MPI_STATUS_IGNORE);
}

static void persistent(void) {
    MPI_Start(&pair[0]);
    MPI_Send(out, SMALL, MPI_BYTE, 0, LIVE, WORLD);
    MPI_Wait(&pair[0], MPI_STATUS_IGNORE);
}

static void roundtrip(void) {
    if (rank == 0)
        MPI_Send(out, SMALL, MPI_BYTE, 1, LIVE, WORLD);
    MPI_Recv(in, SMALL, MPI_BYTE, !rank, LIVE, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(out, SMALL, MPI_BYTE, 0, LIVE, WORLD);
}

/* Rank 0 sends a window of messages; rank 1 receives them and acknowledges the window. */
static void stream(int count, int size) {
    for (int i = 0; i < count; i++)
        if (rank)
            MPI_Irecv(in + (ptrdiff_t)i * size, size, MPI_BYTE, 0, LIVE, WORLD, &window[i]);
        else
            MPI_Isend(out, size, MPI_BYTE, 1, LIVE, WORLD, &window[i]);
    MPI_Waitall(count, window, MPI_STATUSES_IGNORE);
    if (rank)
        MPI_Send(out, 0, MPI_BYTE, 0, IDLE, WORLD);
    else
        MPI_Recv(in, 0, MPI_BYTE, 1, IDLE, WORLD, MPI_STATUS_IGNORE);
}
static void rate(void) { stream(WINDOW, SMALL); }
static void bandwidth(void) { stream(1, LARGE); }

static void park_messages(int depth) {
    for (int i = 0; i < depth; i++)
        MPI_Isend(out, SMALL, MPI_BYTE, 0, IDLE, WORLD, &parked[i]);
    for (int i = 0; i < depth; i++)
        MPI_Iprobe(0, IDLE, WORLD, &(int){0}, MPI_STATUS_IGNORE);
}
static void clear_messages(int depth) {
    for (int i = 0; i < depth; i++)
        MPI_Recv(in, SMALL, MPI_BYTE, 0, IDLE, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(depth, parked, MPI_STATUSES_IGNORE);
}

static void park_receives(int depth) {
    for (int i = 0; i < depth; i++)
        MPI_Irecv(idle[i], SMALL, MPI_BYTE, 0, IDLE, WORLD, &parked[i]);
}
static void clear_receives(int depth) {
    for (int i = 0; i < depth; i++)
        MPI_Send(out, SMALL, MPI_BYTE, 0, IDLE, WORLD);
    MPI_Waitall(depth, parked, MPI_STATUSES_IGNORE);
}

static void make_request(int depth) { MPI_Recv_init(in, SMALL, MPI_BYTE, MPI_ANY_SOURCE, LIVE, WORLD, &pair[0]); }
static void free_request(int depth) { MPI_Request_free(&pair[0]); }
static void nothing(int depth) {}

static const int depths[] = {0, 16, 256, 4096, DEEPEST};
static const struct test {
    const char *name;
    int ranks, depths, ops_per_step;
    void (*prepare)(int), (*step)(void), (*stop)(int);
} cases[] = {
    {"unexpected", 1, 5, 1, park_messages, unexpected, clear_messages},
    {"anysource", 1, 5, 1, park_messages, anysource, clear_messages},
    {"probemiss", 1, 5, 1, park_messages, probemiss, clear_messages},
    {"posted", 1, 5, 1, park_receives, posted, clear_receives},
    {"persistent", 1, 1, 1, make_request, persistent, free_request},
    {"latency", 2, 1, 2, nothing, roundtrip, nothing},
    {"rate", 2, 1, WINDOW, nothing, rate, nothing},
    {"bandwidth", 2, 1, 1, nothing, bandwidth, nothing},
    {NULL},
};

static double nanoseconds(void (*step)(void), long steps) {
    double start = MPI_Wtime();
    for (long i = 0; i < steps; i++)
        step();
    return (MPI_Wtime() - start) * 1e9;
}

static int dial(const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (connect(fd, (struct sockaddr *)&address, sizeof address))
        perror(path), MPI_Abort(WORLD, 1);
    return fd;
}

int main(int argc, char **argv) {
    int size, level, wanted = argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    if (argc < 2 || level < wanted)
        MPI_Abort(WORLD, 1);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);

    int fd = dial(argv[1]), depth;
    for (const struct test *c = cases; c->name; c++)
        for (int i = 0; i < c->depths && c->ranks == size; i++)
            dprintf(fd, "%s %d\n", c->name, depths[i]);
    dprintf(fd, "\n");

    char name[32];
    long steps;
    for (FILE *orders = fdopen(fd, "r"); fscanf(orders, "%31s %d %ld", name, &depth, &steps) == 3;) {
        const struct test *c = cases;
        while (c->name && strcmp(c->name, name) != 0)
            c++;
        if (!c->name)
            return MPI_Abort(WORLD, 1);
        c->prepare(depth);
        nanoseconds(c->step, steps);
        double spent = nanoseconds(c->step, steps);
        c->stop(depth);
        dprintf(fd, "%f %.0f\n", spent / (double)steps / c->ops_per_step, spent);
    }
    MPI_Finalize();
}
