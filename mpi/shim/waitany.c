/* MPI_Waitany and MPI_Testany. The libraries return the first completed request in the list, so they are given the list
 * rotated, to begin at the request whose turn it is. */
#include <stdlib.h>
#include <string.h>

#include "cursor.h"
#include "fail.h"
#include "openmpi.h"
#include "pool.h"

/* The libraries do not read the network while any request has completed, so one sender's backlog would keep the others'
 * messages out. A test that misses does read it. We make one after so many laps of a list, since by then a sender that
 * floods has been served as many messages as that can read. */
static __thread int laps;
enum { LAPS_PER_MISS = READ_PER_SOURCE };

/* Done is NULL for MPI_Waitany. */
static int library_any(int count, MPI_Request requests[], int *index, int *done, MPI_Status *status) {
    if (done == NULL)
        return library.Waitany(count, requests, index, status);
    return library.Testany(count, requests, index, done, status);
}

/* Tests the first active request alone, and sets its place if it has completed. */
static int test_first(int count, MPI_Request requests[], int *place, MPI_Status *status) {
    int result = MPI_SUCCESS;
    int done = 1;
    allow_yield(false);
    for (int i = 0; i < count && result == MPI_SUCCESS && done && *place == MPI_UNDEFINED; i++) {
        result = library.Testany(1, &requests[i], place, &done, status);
        if (*place == 0)
            *place = i;
    }
    allow_yield(true);
    if (!done)
        laps = 0;
    return result;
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
    int result = laps >= LAPS_PER_MISS ? test_first(count, rotated, &place, status) : MPI_SUCCESS;
    if (result == MPI_SUCCESS && place == MPI_UNDEFINED)
        result = library_any(count, rotated, &place, done, status);
    else if (done != NULL)
        *done = place != MPI_UNDEFINED;
    *index = place >= 0 && place < count ? (turn + place) % count : MPI_UNDEFINED;
    if (*index != MPI_UNDEFINED) {
        c->requests[*index] = rotated[place];
        laps += pass_turn(count, c->program, turn, *index) && laps < LAPS_PER_MISS;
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
