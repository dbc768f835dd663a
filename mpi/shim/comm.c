#include "comm.h"

#include <stdlib.h>

#include "fail.h"
#include "sendrecv.h"
#include "table.h"

static struct lock lock;
static struct table comms;

/* Each thread remembers its recent lookups, so that threads on different communicators share no lock. An entry is good
 * until any communicator is freed. */
enum { REMEMBERED = 8 };
static atomic_ulong generation = 1;
static __thread struct recent {
    MPI_Comm handle;
    struct comm *comm;
    unsigned long generation;
} recent[REMEMBERED];

/* While the library frees a communicator, a callback of the program's may still receive on it, and another thread may
 * already have been given its handle. So its state is then out of the table, and only the freeing thread finds it. */
static __thread struct freeing {
    MPI_Comm handle;
    struct comm *comm; /* may be NULL */
    struct freeing *outer;
} * freeing;

static struct freeing *freeing_of(MPI_Comm handle) {
    struct freeing *e = freeing;
    while (e != NULL && e->handle != handle)
        e = e->outer;
    return e;
}

static struct comm *create(MPI_Comm handle) {
    int inter = 0;
    int size = 0;
    if (library.Comm_test_inter(handle, &inter) != MPI_SUCCESS)
        return NULL;
    (inter ? library.Comm_remote_size : library.Comm_size)(handle, &size);

    struct comm *c = allocate(sizeof *c);
    *c = (struct comm){.handle = handle, .size = size, .inter = inter, .references = 1};
    describe_comm(c);
    return c;
}

/* Puts c in the table, unless the handle is there already, and returns what is there. */
static struct comm *enter(MPI_Comm handle, struct comm *c) {
    LOCKED(&lock);
    struct comm *known = table_get(&comms, KEY(handle));
    if (known != NULL || c == NULL)
        return known;
    table_put(&comms, KEY(handle), c);
    return c;
}

static __attribute__((noinline)) struct comm *find(MPI_Comm handle, struct recent *r) {
    need_library();
    if (!process.started || handle == MPI_COMM_NULL)
        return NULL;
    struct freeing *e = freeing_of(handle);
    if (e != NULL)
        return e->comm != NULL ? e->comm : (e->comm = create(handle));

    unsigned long now = generation;
    struct comm *c = enter(handle, NULL);
    if (c == NULL) {
        struct comm *fresh = create(handle); /* not under the lock, since it calls the library */
        if (fresh == NULL)
            return NULL;
        c = enter(handle, fresh);
        if (c != fresh)
            release_comm(fresh);
    }
    *r = (struct recent){handle, c, now};
    return c;
}

struct comm *comm_for(MPI_Comm handle, int source, int tag) {
    struct recent *r = &recent[hash(KEY(handle)) % REMEMBERED];
    struct comm *c = r->handle == handle && r->generation == generation ? r->comm : find(handle, r);
    if (c == NULL)
        return NULL;
    bool good_source = source == MPI_ANY_SOURCE || (source >= 0 && source < c->size);
    bool good_tag = tag == MPI_ANY_TAG || (tag >= 0 && tag <= process.highest_tag);
    return good_source && good_tag ? c : NULL;
}

void retain_comm(struct comm *c) { c->references++; }

void release_comm(struct comm *c) {
    if (--c->references > 0)
        return;
    close_events(c);
    discard_messages(c);
    free(c);
}

static struct comm *withdraw(MPI_Comm handle) {
    LOCKED(&lock);
    struct comm *c = table_get(&comms, KEY(handle));
    if (c != NULL) {
        table_remove(&comms, KEY(handle), c);
        generation++;
    }
    return c;
}

static void finish_freeing(const struct freeing *e) { freeing = e->outer; }

static int end_comm(MPI_Comm *handle, int (*call)(MPI_Comm *)) {
    if (handle == NULL)
        return call(handle);
    struct freeing e __attribute__((cleanup(finish_freeing))) = {*handle, withdraw(*handle), freeing};
    freeing = &e;
    int result = call(handle);
    if (e.comm == NULL)
        return result;
    if (result != MPI_SUCCESS) {
        enter(e.handle, e.comm);
        return result;
    }
    {
        LOCKED(&e.comm->lock);
        e.comm->freed = true;
    }
    release_comm(e.comm);
    return result;
}

int PMPI_Comm_free(MPI_Comm *comm) {
    need_library();
    return end_comm(comm, library.Comm_free);
}
WRAPS(Comm_free);

/* This one waits for whatever is in progress, and a held message would count. */
int PMPI_Comm_disconnect(MPI_Comm *comm) {
    need_library();
    struct comm *c = comm != NULL ? enter(*comm, NULL) : NULL;
    if (c != NULL) {
        finish_copied_sends(*comm);
        LOCKED(&c->lock);
        close_events(c);
        discard_messages(c);
    }
    return end_comm(comm, library.Comm_disconnect);
}
WRAPS(Comm_disconnect);
