/* The receives whose requests we follow: persistent ones, wildcard ones, and all of them while figures are kept. The
 * program always has the library's own handle.
 *
 * As in MPI, a request belongs to one thread at a time, so only the table has a lock. */
#ifndef FAIRMATCH_REQUEST_H
#define FAIRMATCH_REQUEST_H

#include "receive.h"

struct tracked {
    MPI_Request handle;
    struct comm *comm;
    struct receive receive;
    bool persistent;
    bool owns_type;  /* the program may free its own while the request lives */
    bool hidden_tag; /* the library knows it by another; see openmpi.c */
    bool active;
    /* It is not persistent, and a thread has given it to the library, which may free it and reuse the handle at any
     * moment. */
    bool claimed;

    /* A persistent receive that takes a held message stays inactive in the library, and this MPI_Imrecv stands for it.
     * In MPICH an MPI_Irecv may do so too: see can_peek. Otherwise it is MPI_REQUEST_NULL. */
    MPI_Request stand_in;
    struct posting posting;

    /* For MPI_Waitany. */
    uint64_t order; /* of starting, among wildcard receives */
    int list;       /* the last in which it was seen to have completed, or 0 */
    bool ready;     /* the engine knows that it has completed, with a message from this source */
    int source;
};

struct tracked *track(struct comm *c, const struct receive *r, MPI_Request handle, bool persistent);
void begin_tracked(struct tracked *t, struct posting p);
/* The status is NULL if it is not known. */
void end_tracked(struct tracked *t, const MPI_Status *status);
void forget(struct tracked *t);

bool tracking_any(void);
struct tracked *find_tracked(MPI_Request handle);
/* Returns a request's stand-in, or MPI_REQUEST_NULL. Any thread may ask this, as any may cancel. */
MPI_Request stand_in_of(MPI_Request handle);

/* Whether we may call MPI_Request_get_status. MPICH 5.0 makes a persistent request inactive, and forgets its status. */
static inline bool can_peek(const struct tracked *t) {
    return IS_OPEN_MPI || !t->persistent || t->stand_in != MPI_REQUEST_NULL;
}

enum { SHORT_LIST = 16 };

/* A list of the program's requests, as a call that completes them is to see it. */
struct claim {
    int count;
    MPI_Request *program;     /* the program's list */
    MPI_Request *requests;    /* ours, with stand-ins */
    struct tracked **tracked; /* NULL where a request is not tracked */
    MPI_Status *statuses;     /* see claim_statuses */
    struct {
        MPI_Request requests[SHORT_LIST];
        struct tracked *tracked[SHORT_LIST];
        MPI_Status status;
    } room;
};

void open_claim(struct claim *c, int count, MPI_Request *requests);
/* Writes back the handles that the library has changed. */
void close_claim(struct claim *c);

#define CLAIM(c, count, requests)                                                                                      \
    struct claim c __attribute__((cleanup(close_claim)));                                                              \
    open_claim(&(c), count, requests)

/* Returns the program's statuses, or ours if it ignores them and the figures need them. */
MPI_Status *claim_statuses(struct claim *c, MPI_Status *statuses, int count);

/* Says that the library has completed request i, whose status is at this place. */
void completed(struct claim *c, int i, MPI_Status *statuses, int place);

#endif
