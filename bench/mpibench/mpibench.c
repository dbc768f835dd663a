/* The peer side of the speed comparison: the cases of docs/performance.md, on any MPI library.
 *
 *   mpirun -n 1 mpibench [multiple]    matching cases; the rank sends to itself
 *   mpirun -n 2 mpibench [multiple]    latency, message rate and bandwidth
 *
 * "multiple" asks for MPI_THREAD_MULTIPLE, which is what a library safe for goroutines offers.
 * Prints one line per case: name, queue depth, median nanoseconds per operation. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { IDLE = 1, LIVE = 2, SMALL = 8, LARGE = 1 << 20, WINDOW = 64, ROUNDS = 7, DEEPEST = 60000 };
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
    if (found) MPI_Abort(WORLD, 1);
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
    if (rank == 0) MPI_Send(out, SMALL, MPI_BYTE, 1, LIVE, WORLD);
    MPI_Recv(in, SMALL, MPI_BYTE, !rank, LIVE, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, SMALL, MPI_BYTE, 0, LIVE, WORLD);
}

/* Rank 0 sends a window of messages; rank 1 receives them and acknowledges the window. */
static void stream(int count, int size) {
    for (int i = 0; i < count; i++)
        if (rank) MPI_Irecv(in + i * size, size, MPI_BYTE, 0, LIVE, WORLD, &window[i]);
        else MPI_Isend(out, size, MPI_BYTE, 1, LIVE, WORLD, &window[i]);
    MPI_Waitall(count, window, MPI_STATUSES_IGNORE);
    if (rank) MPI_Send(out, 0, MPI_BYTE, 0, IDLE, WORLD);
    else MPI_Recv(in, 0, MPI_BYTE, 1, IDLE, WORLD, MPI_STATUS_IGNORE);
}
static void rate(void) { stream(WINDOW, SMALL); }
static void bandwidth(void) { stream(1, LARGE); }

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double seconds(void (*step)(void), long steps) {
    double start = MPI_Wtime();
    for (long i = 0; i < steps; i++) step();
    double spent = MPI_Wtime() - start;
    MPI_Bcast(&spent, 1, MPI_DOUBLE, 0, WORLD);
    return spent;
}

static void measure(const char *name, int depth, void (*step)(void), int ops_per_step) {
    long steps = 4;
    double rounds[ROUNDS];
    while (seconds(step, steps) < 0.03) steps *= 2;
    for (int r = 0; r < ROUNDS; r++) rounds[r] = seconds(step, steps) * 1e9 / steps / ops_per_step;
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    if (rank == 0) printf("%s %d %.1f\n", name, depth, rounds[ROUNDS / 2]);
}

static void matching(int depth) {
    for (int i = 0; i < depth; i++) MPI_Isend(out, SMALL, MPI_BYTE, 0, IDLE, WORLD, &parked[i]);
    for (int i = 0; i < depth; i++) MPI_Iprobe(0, IDLE, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    measure("unexpected", depth, unexpected, 1);
    measure("anysource", depth, anysource, 1);
    measure("probemiss", depth, probemiss, 1);
    for (int i = 0; i < depth; i++) MPI_Recv(in, SMALL, MPI_BYTE, 0, IDLE, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(depth, parked, MPI_STATUSES_IGNORE);

    for (int i = 0; i < depth; i++) MPI_Irecv(idle[i], SMALL, MPI_BYTE, 0, IDLE, WORLD, &parked[i]);
    measure("posted", depth, posted, 1);
    for (int i = 0; i < depth; i++) MPI_Send(out, SMALL, MPI_BYTE, 0, IDLE, WORLD);
    MPI_Waitall(depth, parked, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    int size, level, wanted = argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    if (level < wanted) MPI_Abort(WORLD, 1);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size == 1) {
        int depths[] = {0, 16, 256, 4096, DEEPEST};
        for (int i = 0; i < 5; i++) matching(depths[i]);
        MPI_Recv_init(in, SMALL, MPI_BYTE, MPI_ANY_SOURCE, LIVE, WORLD, &pair[0]);
        measure("persistent", 0, persistent, 1);
        MPI_Request_free(&pair[0]);
    } else {
        measure("latency", 0, roundtrip, 2);
        measure("rate", 0, rate, WINDOW);
        measure("bandwidth", 0, bandwidth, 1);
    }
    MPI_Finalize();
}
