#include "sendrecv.h"

#include <limits.h>
#include <stdlib.h>

#include "fail.h"
#include "receive.h"

struct send {
    const void *buffer;
    count_t count;
    MPI_Datatype type;
    int destination, tag;
};

/* A send from a copy of the program's data, as MPI allows any standard send to be. It frees the program's buffer for
 * the receive, and lets one request stand for both halves. */
struct copied_send {
    MPI_Request request;
    MPI_Comm comm;
    struct copied_send *next;
    char data[];
};

static struct lock lock;
static struct copied_send *unfinished;

static int send_copy(const struct send *s, MPI_Comm comm, struct copied_send **copy) {
    count_t room = 0;
    count_t bytes = 0;
    MPI_Datatype type = s->type == MPI_DATATYPE_NULL ? MPI_BYTE : s->type; /* see sendable */
    int result = LARGE(Pack_size)(s->count, type, comm, &room);
    if (result != MPI_SUCCESS)
        return result;
    MPI_Count each = 0;
    library.Type_size_x(type, &each);
    if (!HAS_LARGE_COUNTS && each * s->count > INT_MAX) {
        library.Comm_call_errhandler(comm, MPI_ERR_COUNT);
        return MPI_ERR_COUNT;
    }
    struct copied_send *c = allocate(sizeof *c + (size_t)room);
    c->comm = comm;
    if (room > 0)
        result = LARGE(Pack)(s->buffer, s->count, type, c->data, room, &bytes, comm);
    if (result == MPI_SUCCESS)
        result = LARGE(Isend)(c->data, bytes, MPI_PACKED, s->destination, s->tag, comm, &c->request);
    if (result == MPI_SUCCESS)
        *copy = c;
    else
        free(c);
    return result;
}

static void keep(struct copied_send *copy) {
    LOCKED(&lock);
    copy->next = unfinished;
    unfinished = copy;
}

static struct copied_send *take_unfinished(void) {
    LOCKED(&lock);
    struct copied_send *all = unfinished;
    unfinished = NULL;
    return all;
}

static void free_finished(bool waiting, MPI_Comm comm) {
    for (struct copied_send *copy = take_unfinished(), *next = NULL; copy != NULL; copy = next) {
        next = copy->next;
        int done = 1;
        if (waiting && (comm == MPI_COMM_NULL || comm == copy->comm))
            library.Wait(&copy->request, MPI_STATUS_IGNORE);
        else
            library.Test(&copy->request, &done, MPI_STATUS_IGNORE);
        if (done)
            free(copy);
        else
            keep(copy);
    }
}

void finish_copied_sends(MPI_Comm comm) { free_finished(true, comm); }

/* A send that the library will refuse must not cost the program a message, nor put a receive in its trace. */
static bool sendable(const struct comm *c, const struct send *s) {
    bool good_destination = s->destination == MPI_PROC_NULL || (s->destination >= 0 && s->destination < c->size);
    bool good_type = s->type != MPI_DATATYPE_NULL || (!IS_OPEN_MPI && s->count == 0); /* MPICH then ignores it */
    return good_destination && good_type && s->tag >= 0 && s->tag <= process.highest_tag && s->count >= 0;
}

/* Begins both halves if a held message fits, and returns true then or after an error. Otherwise the call is for the
 * library. Needs the communicator's lock. */
static bool exchange_held(struct comm *c, const struct send *s, const struct receive *r, struct copied_send **copy,
                          MPI_Request *request, int *result) {
    struct held *m = NULL;
    if (!take_held(c, r, &m, result))
        return true;
    if (m == NULL)
        return false;
    int sent = send_copy(s, r->comm, copy);
    int received = receive_held(m, r, request);
    *result = sent != MPI_SUCCESS ? sent : received;
    return true;
}

static int sendrecv(const struct send *s, const struct receive *r, MPI_Status *status) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c == NULL || needs_nothing(c, r))
        return LARGE(Sendrecv)(s->buffer, s->count, s->type, s->destination, s->tag, r->buffer, r->count, r->type,
                               r->source, r->tag, r->comm, status);
    int result = MPI_SUCCESS;
    if (!acceptable(r, &result))
        return result;
    MPI_Request sending = MPI_REQUEST_NULL;
    result = LARGE(Isend)(s->buffer, s->count, s->type, s->destination, s->tag, r->comm, &sending);
    if (sending == MPI_REQUEST_NULL)
        return result;
    result = receive_on(c, r, status);
    int sent = library.Wait(&sending, MPI_STATUS_IGNORE);
    return result != MPI_SUCCESS ? result : sent;
}

static int library_replace(const struct send *s, const struct receive *r, MPI_Status *status) {
    return LARGE(Sendrecv_replace)(r->buffer, r->count, r->type, s->destination, s->tag, r->source, r->tag, r->comm,
                                   status);
}

static void resume_moves(struct comm *const *c) {
    {
        LOCKED(&(*c)->lock);
        (*c)->mover.suspended--;
    }
    release_comm(*c);
}

/* The library's call blocks, so it cannot be made under the lock. Nothing is moved until it returns. */
static int replace_in_library(struct comm *c, const struct send *s, const struct receive *r, struct posting *p,
                              MPI_Status *status) {
    struct comm *suspended __attribute__((cleanup(resume_moves), unused)) = c;
    MPI_Status own = {.MPI_SOURCE = MPI_PROC_NULL};
    status = status == MPI_STATUS_IGNORE ? &own : status;
    int result = library_replace(s, r, status);
    note_completion(c, p, 0, result == MPI_SUCCESS ? status : NULL);
    return result;
}

static int sendrecv_replace(const struct send *s, const struct receive *r, MPI_Status *status) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    if (c == NULL || !sendable(c, s))
        return library_replace(s, r, status);
    struct copied_send *copy = NULL;
    MPI_Request receiving = MPI_REQUEST_NULL;
    struct posting p = {0};
    int result = MPI_SUCCESS;
    bool ours = false;
    {
        LOCKED(&c->lock);
        ours = exchange_held(c, s, r, &copy, &receiving, &result);
        if (!ours) {
            p = note_post(c, r->source, r->tag);
            c->mover.suspended++;
            retain_comm(c);
        }
    }
    if (!ours)
        return replace_in_library(c, s, r, &p, status);
    int received = library.Wait(&receiving, status);
    if (copy == NULL)
        return result;
    int sent = library.Wait(&copy->request, MPI_STATUS_IGNORE);
    free(copy);
    return received != MPI_SUCCESS ? received : sent;
}

#if HAS_ISENDRECV
/* The figures leave out those that the library matches, since MPICH gives them no status. */
static int isendrecv(const struct send *s, const struct receive *r, bool replace, MPI_Request *request) {
    struct comm *c = comm_for(r->comm, r->source, r->tag);
    free_finished(false, MPI_COMM_NULL);
    struct lock *held_lock __attribute__((cleanup(release), unused)) = c != NULL ? acquire(&c->lock) : NULL;
    struct copied_send *copy = NULL;
    int result = MPI_SUCCESS;
    if (c != NULL && request != NULL && sendable(c, s) && exchange_held(c, s, r, &copy, request, &result)) {
        if (copy != NULL)
            keep(copy);
        return result;
    }
    if (replace)
        return LARGE(Isendrecv_replace)(r->buffer, r->count, r->type, s->destination, s->tag, r->source, r->tag,
                                        r->comm, request);
    return LARGE(Isendrecv)(s->buffer, s->count, s->type, s->destination, s->tag, r->buffer, r->count, r->type,
                            r->source, r->tag, r->comm, request);
}
#endif

/* Each call comes with counts of int, and in MPI 4 again with MPI_Count. */
#define HALVES                                                                                                         \
    &(struct send){out, out_count, out_type, destination, out_tag}, &(struct receive) {                                \
        in, count, type, source, tag, comm                                                                             \
    }
#define HALVES_IN_PLACE                                                                                                \
    &(struct send){in, count, type, destination, out_tag}, &(struct receive) { in, count, type, source, tag, comm }
#define PARAMETERS(counter)                                                                                            \
    const void *out, counter out_count, MPI_Datatype out_type, int destination, int out_tag, void *in, counter count,  \
        MPI_Datatype type, int source, int tag, MPI_Comm comm
#define PARAMETERS_IN_PLACE(counter)                                                                                   \
    void *in, counter count, MPI_Datatype type, int destination, int out_tag, int source, int tag, MPI_Comm comm

int PMPI_Sendrecv(PARAMETERS(int), MPI_Status *status) { return sendrecv(HALVES, status); }
WRAPS(Sendrecv);

int PMPI_Sendrecv_replace(PARAMETERS_IN_PLACE(int), MPI_Status *status) {
    return sendrecv_replace(HALVES_IN_PLACE, status);
}
WRAPS(Sendrecv_replace);

#if HAS_ISENDRECV
int PMPI_Isendrecv(PARAMETERS(int), MPI_Request *request) { return isendrecv(HALVES, false, request); }
WRAPS(Isendrecv);

int PMPI_Isendrecv_replace(PARAMETERS_IN_PLACE(int), MPI_Request *request) {
    return isendrecv(HALVES_IN_PLACE, true, request);
}
WRAPS(Isendrecv_replace);
#endif

#if HAS_LARGE_COUNTS
int PMPI_Sendrecv_c(PARAMETERS(MPI_Count), MPI_Status *status) { return sendrecv(HALVES, status); }
WRAPS(Sendrecv_c);

int PMPI_Sendrecv_replace_c(PARAMETERS_IN_PLACE(MPI_Count), MPI_Status *status) {
    return sendrecv_replace(HALVES_IN_PLACE, status);
}
WRAPS(Sendrecv_replace_c);

int PMPI_Isendrecv_c(PARAMETERS(MPI_Count), MPI_Request *request) { return isendrecv(HALVES, false, request); }
WRAPS(Isendrecv_c);

int PMPI_Isendrecv_replace_c(PARAMETERS_IN_PLACE(MPI_Count), MPI_Request *request) {
    return isendrecv(HALVES_IN_PLACE, true, request);
}
WRAPS(Isendrecv_replace_c);
#endif
