/* behind wildcard|directed: times rank 0's receives of messages that have arrived behind 20,000 with another tag.
 * It prints "FIGURE MICROSECONDS" for the first receive, the first thousand together, and the mean of the rest. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { UNRELATED = 1, WANTED = 2, BACKLOG = 20000, EARLY = 1000, STEADY = 4000 };

int main(int argc, char **argv) {
    int level, rank;
    long payload = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int source = argc > 1 && strcmp(argv[1], "wildcard") == 0 ? MPI_ANY_SOURCE : 1;

    /* The barriers have a communicator of their own, so that they do not search the backlog. */
    MPI_Comm sync;
    MPI_Comm_dup(MPI_COMM_WORLD, &sync);
    for (int i = 0; rank == 1 && i < BACKLOG; i++)
        MPI_Send(&payload, 1, MPI_LONG, 0, UNRELATED, MPI_COMM_WORLD);

    double first = 0, early = 0, steady = 0;
    for (int i = 0; i < EARLY + STEADY; i++) {
        MPI_Barrier(sync);
        if (rank == 1)
            MPI_Send(&payload, 1, MPI_LONG, 0, WANTED, MPI_COMM_WORLD);
        MPI_Barrier(sync);
        if (rank != 0)
            continue;
        double start = MPI_Wtime();
        MPI_Recv(&payload, 1, MPI_LONG, source, WANTED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        double took = (MPI_Wtime() - start) * 1e6;
        if (i == 0)
            first = took;
        if (i < EARLY)
            early += took;
        else
            steady += took;
    }
    if (rank == 0) {
        printf("first %f\nfirst-%d %f\nsteady %f\n", first, EARLY, early, steady / STEADY);
        for (int i = 0; i < BACKLOG; i++)
            MPI_Recv(&payload, 1, MPI_LONG, 1, UNRELATED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&sync);
    MPI_Finalize();
}
