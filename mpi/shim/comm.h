/* What we keep for a communicator, from the first call that receives on it until the program frees it. */
#ifndef FAIRMATCH_COMM_H
#define FAIRMATCH_COMM_H

#include "events.h"
#include "lock.h"
#include "move.h"
#include "observe.h"
#include "unexpected.h"

struct comm {
    MPI_Comm handle;
    int size; /* of the group that sends: the remote one, on an intercommunicator */
    bool inter;
    atomic_int references; /* the table's, and one for each receive that outlives its call */

    struct lock lock; /* guards the rest */
    bool freed;       /* the handle is no longer valid */

    struct unexpected unexpected;
    struct mover mover;
    struct observer observer;
    struct events events;
};

/* Returns the state for a probe or receive. It returns NULL if the call is for the library alone: its source is
 * MPI_PROC_NULL, or it has a bad argument, which the library will report. */
struct comm *comm_for(MPI_Comm handle, int source, int tag);

void retain_comm(struct comm *c);
/* The caller must not hold c's lock. */
void release_comm(struct comm *c);

#endif
