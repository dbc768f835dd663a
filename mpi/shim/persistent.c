/* Persistent receives: making, starting, cancelling and freeing them. */
#include "request.h"

static int receive_init(const struct receive *r, MPI_Request *request) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c != NULL && request != NULL)
        *request = MPI_REQUEST_NULL;
    int result = LARGE(Recv_init)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    if (c == NULL || request == NULL || *request == MPI_REQUEST_NULL)
        return result;
    struct tracked *t = track(c, r, *request, true);
    t->owns_type = r->type != MPI_DATATYPE_NULL && !predefined(r->type);
    return t->owns_type ? library.Type_dup(r->type, &t->receive.type) : MPI_SUCCESS;
}

int PMPI_Recv_init(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                   MPI_Request *request) {
    return receive_init(&(struct receive){buffer, count, type, source, tag, comm}, request);
}
WRAPS(Recv_init);

#if HAS_LARGE_COUNTS
int PMPI_Recv_init_c(void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                     MPI_Request *request) {
    return receive_init(&(struct receive){buffer, count, type, source, tag, comm}, request);
}
WRAPS(Recv_init_c);
#endif

static int start_in_library(struct tracked *t, MPI_Request *request) {
    const struct receive *r = &t->receive;
    bool will_peek = process.observes || r->source == MPI_ANY_SOURCE;
    int result = will_peek && !can_peek(t) && !t->comm->freed
                     ? LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, &t->stand_in)
                     : library.Start(request);
    MPI_Request started = t->stand_in != MPI_REQUEST_NULL ? t->stand_in : *request;
    if (result == MPI_SUCCESS)
        begin_tracked(t, posted_in_library(t->comm, r, started));
    return result;
}

static int start(MPI_Request *request) {
    struct tracked *t = find_tracked(*request);
    if (t == NULL || !t->persistent || t->hidden_tag || (t->active && t->stand_in == MPI_REQUEST_NULL))
        return library.Start(request);
    struct comm *c = t->comm;
    if (t->active) { /* which the library does not know */
        library.Comm_call_errhandler(c->handle, MPI_ERR_REQUEST);
        return MPI_ERR_REQUEST;
    }

    LOCKED(&c->lock);
    const struct receive *r = &t->receive;
    bool complete = prepare(c, r->source, r->tag);
    struct held *m = answer(c, EVENT_RECEIVE, r->source, r->tag, &complete);
    if (m == NULL)
        return start_in_library(t, request);
    int result = receive_held(m, r, &t->stand_in);
    if (result == MPI_SUCCESS)
        begin_tracked(t, (struct posting){0});
    return result;
}

int PMPI_Start(MPI_Request *request) {
    return tracking_any() && request != NULL ? start(request) : library.Start(request);
}
WRAPS(Start);

int PMPI_Startall(int count, MPI_Request requests[]) {
    if (!tracking_any() || count <= 0 || requests == NULL)
        return library.Startall(count, requests);
    int result = MPI_SUCCESS;
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = start(&requests[i]);
    return result;
}
WRAPS(Startall);

int PMPI_Cancel(MPI_Request *request) {
    MPI_Request stand_in = tracking_any() && request != NULL ? stand_in_of(*request) : MPI_REQUEST_NULL;
    if (stand_in == MPI_REQUEST_NULL)
        return library.Cancel(request);
    /* In Open MPI every stand-in has matched, so it is too late. */
    return IS_OPEN_MPI ? MPI_SUCCESS : library.Cancel(&stand_in);
}
WRAPS(Cancel);

int PMPI_Request_free(MPI_Request *request) {
    struct tracked *t = tracking_any() && request != NULL ? find_tracked(*request) : NULL;
    if (t != NULL) {
        if (t->stand_in != MPI_REQUEST_NULL)
            library.Request_free(&t->stand_in);
        forget(t);
    }
    return library.Request_free(request);
}
WRAPS(Request_free);
