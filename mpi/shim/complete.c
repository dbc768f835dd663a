/* The Wait and Test family, other than MPI_Waitany and MPI_Testany. Each gives the library the stand-ins, and notes
 * what has completed. */
#include "cursor.h"
#include "request.h"

static bool concerns_us(int count, const MPI_Request *requests) {
    return tracking_any() && count > 0 && requests != NULL;
}

int PMPI_Wait(MPI_Request *request, MPI_Status *status) {
    if (!concerns_us(1, request))
        return library.Wait(request, status);
    CLAIM(c, 1, request);
    status = claim_statuses(&c, status, 1);
    int result = library.Wait(c.requests, status);
    completed(&c, 0, status, 0);
    return result;
}
WRAPS(Wait);

int PMPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    if (!concerns_us(1, request) || done == NULL)
        return library.Test(request, done, status);
    CLAIM(c, 1, request);
    status = claim_statuses(&c, status, 1);
    *done = 0;
    int result = library.Test(c.requests, done, status);
    if (*done)
        completed(&c, 0, status, 0);
    return result;
}
WRAPS(Test);

/* After a failure, some may still be pending. Without statuses, write_back knows them by their handles. */
static void all_completed(struct claim *c, int result, MPI_Status *statuses) {
    for (int i = 0; i < c->count; i++)
        if (result == MPI_SUCCESS ||
            (statuses != MPI_STATUSES_IGNORE && statuses != NULL && statuses[i].MPI_ERROR != MPI_ERR_PENDING))
            completed(c, i, statuses, i);
}

int PMPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    forget_turn(count, requests);
    if (!concerns_us(count, requests))
        return library.Waitall(count, requests, statuses);
    CLAIM(c, count, requests);
    statuses = claim_statuses(&c, statuses, count);
    int result = library.Waitall(count, c.requests, statuses);
    all_completed(&c, result, statuses);
    return result;
}
WRAPS(Waitall);

int PMPI_Testall(int count, MPI_Request requests[], int *done, MPI_Status *statuses) {
    if (!concerns_us(count, requests) || done == NULL)
        return library.Testall(count, requests, done, statuses);
    CLAIM(c, count, requests);
    statuses = claim_statuses(&c, statuses, count);
    *done = 0;
    int result = library.Testall(count, c.requests, done, statuses);
    if (*done || result != MPI_SUCCESS)
        all_completed(&c, result, statuses);
    return result;
}
WRAPS(Testall);

static int complete_some(__typeof__(library.Waitsome) call, int count, MPI_Request requests[], int *done, int indices[],
                         MPI_Status *statuses) {
    forget_turn(count, requests);
    if (!concerns_us(count, requests) || done == NULL)
        return call(count, requests, done, indices, statuses);
    CLAIM(c, count, requests);
    statuses = claim_statuses(&c, statuses, count);
    *done = 0;
    int result = call(count, c.requests, done, indices, statuses);
    for (int i = 0; *done != MPI_UNDEFINED && i < *done; i++)
        completed(&c, indices[i], statuses, i);
    return result;
}

int PMPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses) {
    need_library();
    return complete_some(library.Waitsome, count, requests, done, indices, statuses);
}
WRAPS(Waitsome);

int PMPI_Testsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses) {
    need_library();
    return complete_some(library.Testsome, count, requests, done, indices, statuses);
}
WRAPS(Testsome);

/* The rest only look, so the library changes no handle, and nothing is written back. */

int PMPI_Request_get_status(MPI_Request request, int *done, MPI_Status *status) {
    if (!tracking_any())
        return library.Request_get_status(request, done, status);
    CLAIM(c, 1, &request);
    return library.Request_get_status(c.requests[0], done, status);
}
WRAPS(Request_get_status);

#if HAS_GET_STATUS_ANY
int PMPI_Request_get_status_any(int count, const MPI_Request requests[], int *index, int *done, MPI_Status *status) {
    if (!concerns_us(count, requests))
        return library.Request_get_status_any(count, requests, index, done, status);
    CLAIM(c, count, (MPI_Request *)requests);
    return library.Request_get_status_any(count, c.requests, index, done, status);
}
WRAPS(Request_get_status_any);

int PMPI_Request_get_status_all(int count, const MPI_Request requests[], int *done, MPI_Status *statuses) {
    if (!concerns_us(count, requests))
        return library.Request_get_status_all(count, requests, done, statuses);
    CLAIM(c, count, (MPI_Request *)requests);
    return library.Request_get_status_all(count, c.requests, done, statuses);
}
WRAPS(Request_get_status_all);

int PMPI_Request_get_status_some(int count, const MPI_Request requests[], int *done, int indices[],
                                 MPI_Status *statuses) {
    if (!concerns_us(count, requests))
        return library.Request_get_status_some(count, requests, done, indices, statuses);
    CLAIM(c, count, (MPI_Request *)requests);
    return library.Request_get_status_some(count, c.requests, done, indices, statuses);
}
WRAPS(Request_get_status_some);
#endif

#if defined MPICH_NUMVERSION && MPICH_NUMVERSION >= 40300000
int PMPIX_Request_is_complete(MPI_Request request) {
    MPI_Request stand_in = tracking_any() ? stand_in_of(request) : MPI_REQUEST_NULL;
    return library.Request_is_complete(stand_in != MPI_REQUEST_NULL ? stand_in : request);
}
int MPIX_Request_is_complete(MPI_Request request) __attribute__((alias("PMPIX_Request_is_complete")));
#endif
