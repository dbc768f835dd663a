/* What the engine is yet to hear of one communicator. A call into Go costs as much as a receive, so events wait here
 * until an answer is needed. The engine gets them all, in order, and so answers as if it had heard of each at once.
 *
 * All of this needs the communicator's lock. */
#ifndef FAIRMATCH_EVENTS_H
#define FAIRMATCH_EVENTS_H

#include "../engine.h"
#include "library.h"

struct comm;

enum { MOST_EVENTS = 32 };

struct events {
    uintptr_t engine; /* 0 until the engine first hears of the communicator */
    int count;
    bool told; /* the engine has heard of something since it last had no message */
    struct event pending[MOST_EVENTS];

    /* Kept for the engine, since the program may free the communicator first. */
    char name[MPI_MAX_OBJECT_NAME];
    int *world_ranks; /* by source; NULL if they are the same */
};

/* Notes what the engine needs to know of a new communicator. */
void describe_comm(struct comm *c);

/* Returns an event about the message that a status describes. */
struct event message_event(enum event_kind kind, const MPI_Status *status);

/* Returns an event with a probe's or receive's arguments. */
struct event asking_event(enum event_kind kind, int source, int tag);

/* Tells the engine of an event, now or later. */
void tell(struct comm *c, struct event e);

/* Tells the engine of an event now, and returns its answer. */
uint64_t ask(struct comm *c, struct event e);

/* Says that the last held message has been taken. */
void queue_emptied(struct comm *c);

/* Ends the engine's state for the communicator. */
void close_events(struct comm *c);

#endif
