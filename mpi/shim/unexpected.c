#include "unexpected.h"

#include <stdlib.h>

#include "comm.h"
#include "fail.h"

/* What a library keeps for a message: its records, and the payload up to about the eager limit. */
enum { RECORD_BYTES = IS_OPEN_MPI ? 2048 : 5120, EAGER_BYTES = 8192 };

static int64_t memory_of(const struct held *m) {
    return RECORD_BYTES + (m->size < EAGER_BYTES ? m->size : EAGER_BYTES);
}

void hold(struct comm *c, MPI_Message message, const MPI_Status *status) {
    struct unexpected *u = &c->unexpected;
    struct event arrival = message_event(EVENT_ARRIVE, status);
    struct held *m = allocate(sizeof *m);
    m->message = message;
    m->status = *status;
    m->size = arrival.size;
    LIST_INSERT_HEAD(&u->all, m, link);
    u->count++;
    u->memory += memory_of(m);
    arrival.id = (uintptr_t)m;
    tell(c, arrival);
}

static bool fits(const struct held *m, int source, int tag) {
    return (source == MPI_ANY_SOURCE || source == m->status.MPI_SOURCE) &&
           (tag == MPI_ANY_TAG || tag == m->status.MPI_TAG);
}

/* The engine is asked only if the rules leave more than one answer. */
static struct held *find(struct comm *c, enum event_kind kind, int source, int tag) {
    struct unexpected *u = &c->unexpected;
    struct held *m = NULL;
    if (u->count <= 1) {
        m = LIST_FIRST(&u->all);
        if (m == NULL || !fits(m, source, tag))
            return NULL;
    } else if (u->probed != NULL && source == u->probed->status.MPI_SOURCE && tag == u->probed->status.MPI_TAG) {
        m = u->probed;
    } else {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the engine knows a message by its address
        return (struct held *)(uintptr_t)ask(c, asking_event(kind, source, tag));
    }
    tell(c, asking_event(kind, source, tag));
    return m;
}

struct held *answer(struct comm *c, enum event_kind kind, int source, int tag, bool *complete) {
    struct unexpected *u = &c->unexpected;
    struct held *m = find(c, kind, source, tag);
    if (source == MPI_ANY_SOURCE && !process.observes) {
        if (m == NULL && move_again(c, tag, kind == EVENT_RECEIVE, complete))
            m = find(c, kind, source, tag);
        c->mover.idle = m == NULL;
    }
    if (m == NULL)
        return NULL;
    if (kind == EVENT_PROBE)
        return u->probed = m;

    if (u->probed == m)
        u->probed = NULL;
    LIST_REMOVE(m, link);
    u->memory -= memory_of(m);
    c->mover.debt -= c->mover.debt > 0;
    if (--u->count == 0)
        queue_emptied(c);
    return m;
}

void discard_messages(struct comm *c) {
    struct unexpected *u = &c->unexpected;
    for (struct held *m = LIST_FIRST(&u->all), *next = NULL; m != NULL; m = next) {
        MPI_Request request;
        if (library.Imrecv(NULL, 0, MPI_BYTE, &m->message, &request) == MPI_SUCCESS)
            library.Request_free(&request); /* and with it the error of truncation */
        next = LIST_NEXT(m, link);
        free(m);
    }
    *u = (struct unexpected){0};
}
