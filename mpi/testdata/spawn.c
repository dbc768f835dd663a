/* mpirun -n 1 spawn COMMAND...
 *
 * Spawns a copy of itself by that command, and makes communicators with it by the calls that take a tag. */
#include "program.h"

enum { TAG = 5 };

int main(int argc, char **argv) {
    MPI_Comm other, both, made;
    MPI_Group group;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    int child = other != MPI_COMM_NULL;
    if (!child)
        MPI_Comm_spawn(argv[1], argv + 2, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    tell(child, 0, TAG, other);
    CHECK(hear(ANY, TAG, other) == !child);

    MPI_Intercomm_merge(other, child, &both);
    MPI_Comm_group(both, &group);
    MPI_Comm_create_group(both, group, TAG, &made);
    MPI_Comm_free(&made);
    MPI_Intercomm_create(WORLD, 0, both, !child, TAG, &made);
    MPI_Comm_free(&made);

    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
}
