#include "receive.h"

#include <stdlib.h>

#include "request.h"

bool predefined(MPI_Datatype type) {
    count_t integers = 0;
    count_t addresses = 0;
    count_t types = 0;
    int combiner = MPI_COMBINER_NAMED;
#if HAS_LARGE_COUNTS
    count_t counts = 0;
    library.Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner);
#else
    library.Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
    return combiner == MPI_COMBINER_NAMED;
}

/* The last predefined type that was accepted. It cannot be freed, so it needs no second check. */
static __thread struct {
    MPI_Datatype type;
    MPI_Count size; /* 0 if there is none */
} plain;

static bool is_plain(const struct receive *r) {
    return plain.size > 0 && r->type == plain.type && r->count >= 0 && r->buffer != NULL;
}

/* MPI_Imrecv would check too late, and in MPICH would call the wrong communicator's handler. */
bool acceptable(const struct receive *r, int *result) {
    if (is_plain(r))
        return true;
    MPI_Status status = {.MPI_SOURCE = 0};
    *result = LARGE(Recv)(r->buffer, r->count, r->type, MPI_PROC_NULL, r->tag, r->comm, &status);
    if (*result != MPI_SUCCESS || status.MPI_SOURCE != MPI_PROC_NULL)
        return false;
    if (r->count > 0 && predefined(r->type)) {
        plain.type = r->type;
        library.Type_size_x(r->type, &plain.size);
    }
    return true;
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

static MPI_Message unwrap(struct held *m) {
    MPI_Message message = m->message;
    free(m);
    return message;
}

int receive_held(struct held *m, const struct receive *r, MPI_Request *request) {
    MPI_Message message = unwrap(m);
    return LARGE(Imrecv)(r->buffer, r->count, r->type, &message, request);
}

/* MPICH's MPI_Request_get_status would report a truncation, and to the wrong handler. */
static bool must_wait(MPI_Request request) {
    int complete = 1;
    if (library.Request_is_complete != NULL)
        complete = library.Request_is_complete(request);
    else if (IS_OPEN_MPI)
        library.Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    return !complete;
}

struct posting posted_in_library(struct comm *c, const struct receive *r, MPI_Request request) {
    if (process.observes && r->source == MPI_ANY_SOURCE && c->observer.spent > 0 && must_wait(request))
        observe_probe(c, r->tag, NULL);
    return note_post(c, r->source, r->tag);
}

/* Takes a held message, or else posts the receive in the library. After an error it has done neither. */
static int take_or_post(struct comm *c, const struct receive *r, struct held **m, MPI_Request *request,
                        struct posting *p) {
    LOCKED(&c->lock);
    *p = (struct posting){0};
    *request = MPI_REQUEST_NULL;
    int result = MPI_SUCCESS;
    if (!take_held(c, r, m, &result) || *m != NULL)
        return result;
    result = LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    if (*request != MPI_REQUEST_NULL && process.records)
        *p = posted_in_library(c, r, *request);
    return result;
}

int receive_on(struct comm *c, const struct receive *r, MPI_Status *status) {
    struct held *m = NULL;
    MPI_Request request;
    struct posting p;
    int result = take_or_post(c, r, &m, &request, &p);
    /* MPI_Mrecv is quicker, but MPICH gives its errors to the wrong handler too. */
    if (m != NULL && is_plain(r) && m->size <= r->count * plain.size) {
        MPI_Message message = unwrap(m);
        return LARGE(Mrecv)(r->buffer, r->count, r->type, &message, status);
    }
    if (m != NULL)
        result = receive_held(m, r, &request);
    if (request == MPI_REQUEST_NULL)
        return result;
    if (p.id == 0)
        return library.Wait(&request, status);
    MPI_Status own = {.MPI_SOURCE = MPI_PROC_NULL};
    status = status == MPI_STATUS_IGNORE ? &own : status;
    result = library.Wait(&request, status);
    note_completion(c, &p, 0, status);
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
    return receive_on(c, r, status);
}

static int ireceive(const struct receive *r, MPI_Request *request) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c == NULL || request == NULL)
        return LARGE(Irecv)(r->buffer, r->count, r->type, r->source, r->tag, r->comm, request);
    struct held *m = NULL;
    struct posting p;
    int result = take_or_post(c, r, &m, request, &p);
    if (m != NULL)
        result = receive_held(m, r, request);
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
