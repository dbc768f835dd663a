/* The steps that every kind of receive shares. */
#ifndef FAIRMATCH_RECEIVE_H
#define FAIRMATCH_RECEIVE_H

#include "comm.h"

struct receive {
    void *buffer;
    count_t count;
    MPI_Datatype type;
    int source, tag;
    MPI_Comm comm;
};

/* The first three need the communicator's lock. */

/* Takes the held message that fits, or leaves NULL. A bad argument is reported first, and nothing is taken. */
int take_held(struct comm *c, const struct receive *r, struct held **m);

/* Begins to receive a message that was taken, and frees m. */
int receive_held(struct held *m, const struct receive *r, MPI_Request *request);

/* Notes that a receive has gone to the library, under this request. */
struct posting posted_in_library(struct comm *c, const struct receive *r, MPI_Request request);

/* Begins a receive, with a held message or else in the library. */
int post_receive(struct comm *c, const struct receive *r, MPI_Request *request, struct posting *p);

/* Waits for what post_receive began. */
int finish_receive(struct comm *c, MPI_Request *request, struct posting *p, MPI_Status *status);

/* Whether a blocking call can go to the library as it is. */
bool needs_nothing(struct comm *c, const struct receive *r);

#endif
