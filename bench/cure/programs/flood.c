/* flood slow|poll BYTES: the other ranks send rank 0 a fixed number of messages, as fast as they can.
 *
 *   slow   rank 0 takes each with a wildcard receive, and then works for 5 microseconds
 *   poll   rank 0 polls for another tag while they pile up, and takes them all afterwards
 *
 * It prints rank 0's peak resident memory in MiB, and its longest call and whole time in milliseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DATA = 1, LAST = 2, MESSAGES = 200000, MOST_BYTES = 4096 };
static const double work_seconds = 5e-6, poll_seconds = 1;

static char buffer[MOST_BYTES];
static double longest;

/* Returns the time at which the call ended. */
static double count_call(double start) {
    double end = MPI_Wtime();
    if (end - start > longest)
        longest = end - start;
    return end;
}

static void take(int messages, double work) {
    for (int i = 0; i < messages; i++) {
        double start = MPI_Wtime();
        MPI_Recv(buffer, MOST_BYTES, MPI_BYTE, MPI_ANY_SOURCE, DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (double end = count_call(start); MPI_Wtime() < end + work;)
            continue;
    }
}

/* A library that searches the whole pile at each poll would take minutes. So after poll_seconds the rest piles up
 * during blocking receives, which are not timed, and every run ends with the same pile. */
static void poll_for_last(int senders) {
    for (double stop = MPI_Wtime() + poll_seconds; senders > 0; senders--) {
        for (int found = 0; !found && MPI_Wtime() < stop;) {
            double start = MPI_Wtime();
            MPI_Iprobe(MPI_ANY_SOURCE, LAST, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            count_call(start);
        }
        MPI_Recv(buffer, 0, MPI_BYTE, MPI_ANY_SOURCE, LAST, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* getrusage would count the programs that this process ran before its last exec. */
static double peak_mebibytes(void) {
    const char key[] = "VmHWM:";
    double kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) {
        perror("/proc/self/status");
        exit(1);
    }
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtod(line + strlen(key), NULL);
    fclose(status);
    return kibibytes / 1024;
}

int main(int argc, char **argv) {
    long bytes = argc == 3 ? strtol(argv[2], NULL, 10) : -1;
    if (bytes < 0 || bytes > MOST_BYTES) {
        fprintf(stderr, "usage: flood slow|poll BYTES, with at most %d bytes\n", MOST_BYTES);
        return 2;
    }
    int polls = strcmp(argv[1], "poll") == 0, level, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int senders = size - 1, each = MESSAGES / senders;

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        double start = MPI_Wtime();
        if (polls)
            poll_for_last(senders);
        take(each * senders, polls ? 0 : work_seconds);
        double whole = MPI_Wtime() - start;
        printf("memory %f\nlongest %f\nwhole %f\n", peak_mebibytes(), longest * 1e3, whole * 1e3);
    } else {
        for (int i = 0; i < each; i++)
            MPI_Send(buffer, (int)bytes, MPI_BYTE, 0, DATA, MPI_COMM_WORLD);
        if (polls)
            MPI_Send(buffer, 0, MPI_BYTE, 0, LAST, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
