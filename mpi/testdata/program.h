/* What the test programs share. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define ANY MPI_ANY_SOURCE
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

static inline __attribute__((noreturn)) void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

static inline int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

/* MPI_Wait spins, and the tests have more ranks than cores. No result depends on the pause. */
static inline void await(MPI_Request *request, MPI_Status *status) {
    for (int done; MPI_Test(request, &done, status), !done;)
        usleep(20);
}

static inline void tell(int value, int to, int tag, MPI_Comm comm) { MPI_Send(&value, 1, MPI_INT, to, tag, comm); }

/* Once this returns, all that the source sent earlier on the communicator has arrived too. */
static inline int hear(int from, int tag, MPI_Comm comm) {
    int value;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, from, tag, comm, &request);
    await(&request, MPI_STATUS_IGNORE);
    return value;
}

/* Asks the library itself, past anything that is preloaded. */
static inline int library_has(int source, int tag, MPI_Comm comm) {
    Dl_info library;
    int found;
    CHECK(dladdr(dlsym(RTLD_NEXT, "PMPI_Get_version"), &library));
    void *iprobe = dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "PMPI_Iprobe");
    ((__typeof__(&PMPI_Iprobe))iprobe)(source, tag, comm, &found, MPI_STATUS_IGNORE);
    return found;
}
