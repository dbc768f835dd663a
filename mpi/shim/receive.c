#include "receive.h"

#include <stdlib.h>

#include "request.h"

int take_held(struct comm *c, const struct receive *r, struct held **m) {
    bool complete = prepare(c, r->source, r->tag);
    *m = NULL;
    if (c->unexpected.count == 0 && r->source != MPI_ANY_SOURCE)
        return MPI_SUCCESS;
    /* A receive from nowhere checks the buffer and type. MPI_Imrecv would be too late, and in MPICH would call the
     * wrong communicator's handler. */
    if (!process.observes && !c->freed) {
        int result = LARGE(Recv)(r->buffer, r->count, r->type, MPI_PROC_NULL, r->tag, r->comm, MPI_STATUS_IGNORE);
        if (result != MPI_SUCCESS)
            return result;
    }
    *m = answer(c, EVENT_RECEIVE, r->source, r->tag, &complete);
    return MPI_SUCCESS;
}

int receive_held(struct held *m, const struct receive *r, MPI_Request *request) {
    MPI_Message message = m->message;
    free(m);
    return LARGE(Imrecv)(r->buffer, r->count, r->type, &message, request);
}

struct posting posted_in_library(struct comm *c, const struct receive *r, MPI_Request request) {
    if (process.observes && r->source == MPI_ANY_SOURCE && c->observer.spent > 0) {
        int complete = 0;
        if (library.Request_get_status(request, &complete, MPI_STATUS_IGNORE) == MPI_SUCCESS && !complete)
            observe_probe(c, r->tag, NULL);
    }
    return note_post(c, r->source, r->tag);
}

int post_receive(struct comm *c, const struct receive *r, MPI_Request *request, struct posting *p) {
    LOCKED(&c->lock);
    struct held *m = NULL;
    *p = (struct posting){0};
    int result = take_held(c, r, &m);
    if (result != MPI_SUCCESS)
        return result;
    if (m != NULL)
        return receive_held(m, r, request);
    result = LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    if (result == MPI_SUCCESS && process.records)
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
    return result == MPI_SUCCESS ? finish_receive(c, &request, &p, status) : result;
}

static int ireceive(const struct receive *r, MPI_Request *request) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c == NULL || request == NULL)
        return LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    struct posting p;
    int result = post_receive(c, r, request, &p);
    if (result == MPI_SUCCESS && (p.id != 0 || r->source == MPI_ANY_SOURCE))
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
