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

bool predefined(MPI_Datatype type);

/* Has the library check a receive's buffer and type, and report a bad one as it would. The result can be MPI_SUCCESS
 * even so, if the program's error handler has returned. */
bool acceptable(const struct receive *r, int *result);

/* Takes the held message that fits, or leaves NULL. If the receive is not acceptable, it takes none and returns false.
 * Needs the communicator's lock. */
bool take_held(struct comm *c, const struct receive *r, struct held **m, int *result);

/* Begins to receive a message that was taken, and frees m. */
int receive_held(struct held *m, const struct receive *r, MPI_Request *request);

/* Notes that a receive has gone to the library, under this request. Needs the communicator's lock. */
struct posting posted_in_library(struct comm *c, const struct receive *r, MPI_Request request);

/* A whole blocking receive. */
int receive_on(struct comm *c, const struct receive *r, MPI_Status *status);

/* Whether a blocking call can go to the library as it is. */
bool needs_nothing(struct comm *c, const struct receive *r);

#endif
