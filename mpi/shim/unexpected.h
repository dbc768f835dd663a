/* The unexpected messages that we hold for a communicator. Each was taken out of the library by a matched probe, so its
 * payload stays there, and only the engine decides which call gets it.
 *
 * Invariant: of one source's messages, those held are older than those that the library still has. So a call keeps
 * MPI's order if it asks here first, and goes to the library only on a miss, without letting go of the lock between.
 *
 * All of this needs the communicator's lock. */
#ifndef FAIRMATCH_UNEXPECTED_H
#define FAIRMATCH_UNEXPECTED_H

#include <sys/queue.h>

#include "../engine.h"
#include "library.h"

struct comm;

struct held {
    MPI_Message message;
    MPI_Status status;
    int64_t size; /* in bytes */
    LIST_ENTRY(held) link;
};

struct unexpected {
    LIST_HEAD(, held) all;
    int count;
    int64_t memory;      /* about what they cost the library to keep */
    struct held *probed; /* the last that a probe reported, until it is taken */
};

/* Takes over a message that a matched probe has found. */
void hold(struct comm *c, MPI_Message message, const MPI_Status *status);

/* Returns the held message that answers a call of this kind, or NULL. Unless the call is a probe, the message is the
 * caller's to receive and to free. `complete` is what prepare returned, and is kept up to date. */
struct held *answer(struct comm *c, enum event_kind kind, int source, int tag, bool *complete);

/* Receives every held message into nothing, so that the library can free the communicator. */
void discard_messages(struct comm *c);

#endif
