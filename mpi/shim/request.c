#include "request.h"

#include <stdlib.h>

#include "fail.h"
#include "table.h"

static struct lock lock;
static struct table requests;
static atomic_size_t how_many; /* requests.used, for those who do not hold the lock */

bool tracking_any(void) {
    need_library();
    return atomic_load_explicit(&how_many, memory_order_relaxed) > 0;
}

struct tracked *track(struct comm *c, const struct receive *r, MPI_Request handle, bool persistent) {
    struct tracked *t = allocate(sizeof *t);
    *t = (struct tracked){
        .handle = handle, .comm = c, .receive = *r, .persistent = persistent, .stand_in = MPI_REQUEST_NULL};
    retain_comm(c);
    LOCKED(&lock);
    table_put(&requests, KEY(handle), t);
    atomic_store_explicit(&how_many, requests.used, memory_order_relaxed);
    return t;
}

void begin_tracked(struct tracked *t, struct posting p) {
    static atomic_ulong starts;
    t->active = true;
    t->posting = p;
    if (t->receive.source == MPI_ANY_SOURCE)
        t->order = ++starts;
}

void end_tracked(struct tracked *t, const MPI_Status *status) {
    if (t->ready) {
        LOCKED(&t->comm->lock);
        tell(t->comm, (struct event){.kind = EVENT_COLLECT, .list = t->list, .source = t->source});
    }
    note_completion(t->comm, &t->posting, t->list, status);
    t->active = t->ready = false;
    t->stand_in = MPI_REQUEST_NULL;
}

void forget(struct tracked *t) {
    end_tracked(t, NULL);
    {
        LOCKED(&lock);
        table_remove(&requests, KEY(t->handle), t);
        atomic_store_explicit(&how_many, requests.used, memory_order_relaxed);
    }
    if (t->owns_type)
        library.Type_free(&t->receive.type);
    release_comm(t->comm);
    free(t);
}

/* If it is claimed, the handle may by now be another request's. */
static struct tracked *look_up(MPI_Request handle) {
    struct tracked *t = table_get(&requests, KEY(handle));
    return t != NULL && !t->claimed ? t : NULL;
}

struct tracked *find_tracked(MPI_Request handle) {
    LOCKED(&lock);
    return look_up(handle);
}

MPI_Request stand_in_of(MPI_Request handle) {
    LOCKED(&lock);
    const struct tracked *t = look_up(handle);
    return t != NULL ? t->stand_in : MPI_REQUEST_NULL;
}

void open_claim(struct claim *c, int count, MPI_Request *program) {
    bool fits = count <= SHORT_LIST;
    c->count = count;
    c->program = program;
    c->requests = fits ? c->room.requests : allocate((size_t)count * sizeof *c->requests);
    c->tracked = fits ? c->room.tracked : allocate((size_t)count * sizeof *c->tracked);
    c->statuses = NULL;
    LOCKED(&lock);
    for (int i = 0; i < count; i++) {
        struct tracked *t = c->tracked[i] = look_up(program[i]);
        c->requests[i] = t != NULL && t->stand_in != MPI_REQUEST_NULL ? t->stand_in : program[i];
        if (t != NULL)
            t->claimed = !t->persistent;
    }
}

MPI_Status *claim_statuses(struct claim *c, MPI_Status *statuses, int count) {
    if (statuses != MPI_STATUSES_IGNORE || !process.records)
        return statuses;
    return count <= 1 ? &c->room.status : (c->statuses = allocate((size_t)count * sizeof *c->statuses));
}

void completed(struct claim *c, int i, MPI_Status *statuses, int place) {
    struct tracked *t = i >= 0 && i < c->count ? c->tracked[i] : NULL;
    if (t != NULL && t->hidden_tag && statuses != MPI_STATUSES_IGNORE && statuses[place].MPI_TAG < MPI_ANY_TAG)
        statuses[place].MPI_TAG = t->receive.tag;
    if (t == NULL || !t->active)
        return;
    if (t->stand_in != MPI_REQUEST_NULL)
        c->requests[i] = t->handle;
    end_tracked(t, statuses != MPI_STATUSES_IGNORE ? &statuses[place] : NULL);
}

/* The library frees a request as it completes, and Open MPI also one that fails, persistent or not. */
static void write_back(struct claim *c, int i) {
    struct tracked *t = c->tracked[i];
    bool freed = c->requests[i] == MPI_REQUEST_NULL;
    if (t != NULL && t->stand_in != MPI_REQUEST_NULL) {
        if (freed)
            end_tracked(t, NULL);
        return;
    }
    if (c->program[i] != c->requests[i])
        c->program[i] = c->requests[i];
    if (t != NULL && freed)
        forget(t);
    else if (t != NULL)
        t->claimed = false;
}

void close_claim(struct claim *c) {
    for (int i = 0; i < c->count; i++)
        write_back(c, i);
    if (c->count > SHORT_LIST) {
        free(c->requests);
        free(c->tracked);
    }
    free(c->statuses);
}
