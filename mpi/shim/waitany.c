/* MPI_Waitany and MPI_Testany. The libraries return the first completed request in the list, so they are given the list
 * rotated, to begin at the request whose turn it is. */
#include <stdlib.h>
#include <string.h>

#include "cursor.h"
#include "fail.h"
#include "pool.h"

/* Done is NULL for MPI_Waitany. */
static int library_any(int count, MPI_Request requests[], int *index, int *done, MPI_Status *status) {
    if (done == NULL)
        return library.Waitany(count, requests, index, status);
    return library.Testany(count, requests, index, done, status);
}

static void free_list(MPI_Request *const *list) { free(*list); }

static int any_in_turn(struct claim *c, int *index, int *done, MPI_Status *status) {
    int count = c->count;
    size_t bytes = (size_t)count * sizeof(MPI_Request);
    /* With the list twice over, every rotation of it is contiguous. */
    MPI_Request *twice __attribute__((cleanup(free_list))) = memcpy(allocate(2 * bytes), c->requests, bytes);
    choose_in_pools(c, twice);
    memcpy(twice + count, twice, bytes);

    int turn = whose_turn(count, c->program);
    MPI_Request *rotated = twice + turn;
    int place = MPI_UNDEFINED;
    int result = library_any(count, rotated, &place, done, status);
    *index = place >= 0 && place < count ? (turn + place) % count : MPI_UNDEFINED;
    if (*index != MPI_UNDEFINED) {
        c->requests[*index] = rotated[place];
        pass_turn(count, c->program, *index);
    }
    return result;
}

static int complete_any(int count, MPI_Request requests[], int *index, int *done, MPI_Status *status) {
    if (!process.started || count <= 0 || requests == NULL || index == NULL)
        return library_any(count, requests, index, done, status);
    CLAIM(c, count, requests);
    status = claim_statuses(&c, status, 1);
    *index = MPI_UNDEFINED;
    int result =
        process.observes ? library_any(count, c.requests, index, done, status) : any_in_turn(&c, index, done, status);
    if (process.observes && result == MPI_SUCCESS && *index != MPI_UNDEFINED)
        observe_waitany(&c, *index, status);
    completed(&c, *index, status, 0);
    return result;
}

int PMPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status) {
    need_library();
    return complete_any(count, requests, index, NULL, status);
}
WRAPS(Waitany);

int PMPI_Testany(int count, MPI_Request requests[], int *index, int *done, MPI_Status *status) {
    need_library();
    if (done == NULL)
        return library.Testany(count, requests, index, done, status);
    return complete_any(count, requests, index, done, status);
}
WRAPS(Testany);
