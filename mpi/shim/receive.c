#include "receive.h"

#include <stdlib.h>

#include "request.h"

/* MPI_Imrecv would check too late, and in MPICH would call the wrong communicator's handler. */
bool acceptable(const struct receive *r, int *result) {
    MPI_Status status = {.MPI_SOURCE = 0};
    *result = LARGE(Recv)(r->buffer, r->count, r->type, MPI_PROC_NULL, r->tag, r->comm, &status);
    return *result == MPI_SUCCESS && status.MPI_SOURCE == MPI_PROC_NULL;
}

bool take_held(struct comm *c, const struct receive *r, struct held **m, int *result) {
    *m = NULL;
    *result = MPI_SUCCESS;
    bool complete = prepare(c, r->source, r->tag);
    if (process.observes || (c->unexpected.count == 0 && r->source != MPI_ANY_SOURCE))
        return true;
    if (!acceptable(r, result))
        return false;
    *m = answer(c, EVENT_RECEIVE, r->source, r->tag, &complete);
    return true;
}

int receive_held(struct held *m, const struct receive *r, MPI_Request *request) {
    MPI_Message message = m->message;
    free(m);
    return LARGE(Imrecv)(r->buffer, r->count, r->type, &message, request);
}

struct posting posted_in_library(struct comm *c, const struct receive *r, MPI_Request request) {
    if (process.observes && r->source == MPI_ANY_SOURCE && c->observer.spent > 0) {
        int complete = 0;
        if (request != MPI_REQUEST_NULL &&
            library.Request_get_status(request, &complete, MPI_STATUS_IGNORE) == MPI_SUCCESS && !complete)
            observe_probe(c, r->tag, NULL);
    }
    return note_post(c, r->source, r->tag);
}

int post_receive(struct comm *c, const struct receive *r, MPI_Request *request, struct posting *p) {
    LOCKED(&c->lock);
    struct held *m = NULL;
    *p = (struct posting){0};
    *request = MPI_REQUEST_NULL;
    int result = MPI_SUCCESS;
    if (!take_held(c, r, &m, &result))
        return result;
    if (m != NULL)
        return receive_held(m, r, request);
    result = LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    if (*request != MPI_REQUEST_NULL && process.records)
        *p = posted_in_library(c, r, *request);
    return result;
}

int finish_receive(struct comm *c, MPI_Request *request, struct posting *p, MPI_Status *status) {
    if (p->id == 0)
        return library.Wait(request, status);
    MPI_Status own = {.MPI_SOURCE = MPI_PROC_NULL};
    status = status == MPI_STATUS_IGNORE ? &own : status;
    int result = library.Wait(request, status);
    note_completion(c, p, 0, status);
    return result;
}

/* With threads, another could move the message between our look and the library's. */
bool needs_nothing(struct comm *c, const struct receive *r) {
    if (process.threaded || process.records || r->source == MPI_ANY_SOURCE || c->unexpected.count > 0)
        return false;
    prepare(c, r->source, r->tag);
    return c->unexpected.count == 0;
}

static int receive(const struct receive *r, MPI_Status *status) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c == NULL || needs_nothing(c, r))
        return LARGE(Recv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, status);
    MPI_Request request;
    struct posting p;
    int result = post_receive(c, r, &request, &p);
    return request != MPI_REQUEST_NULL ? finish_receive(c, &request, &p, status) : result;
}

static int ireceive(const struct receive *r, MPI_Request *request) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c == NULL || request == NULL)
        return LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    struct posting p;
    int result = post_receive(c, r, request, &p);
    if (*request != MPI_REQUEST_NULL && (p.id != 0 || r->source == MPI_ANY_SOURCE))
        begin_tracked(track(c, r, *request, false), p);
    return result;
}

int PMPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    return receive(&(struct receive){buffer, count, type, source, tag, comm}, status);
}
WRAPS(Recv);

int PMPI_Irecv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    return ireceive(&(struct receive){buffer, count, type, source, tag, comm}, request);
}
WRAPS(Irecv);

#if HAS_LARGE_COUNTS
int PMPI_Recv_c(void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                MPI_Status *status) {
    return receive(&(struct receive){buffer, count, type, source, tag, comm}, status);
}
WRAPS(Recv_c);

int PMPI_Irecv_c(void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                 MPI_Request *request) {
    return ireceive(&(struct receive){buffer, count, type, source, tag, comm}, request);
}
WRAPS(Irecv_c);
#endif
