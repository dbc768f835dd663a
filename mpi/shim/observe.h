/* Figures for the receives that the library matches, and under the policy native, for its choices.
 *
 * To move a message would change the library's answers. A probe that names its source does not. So each wildcard answer
 * is followed by one such probe, going round the sources, and a source that is found waiting counts as passed over
 * until it is served. That gives lower bounds. */
#ifndef FAIRMATCH_OBSERVE_H
#define FAIRMATCH_OBSERVE_H

#include <stdint.h>

#include "library.h"

struct comm;

/* Each pattern goes round by itself, or two tags in turn could each see only every other source. */
enum { OBSERVED_PATTERNS = 13 };

struct observer {
    unsigned steps[OBSERVED_PATTERNS];
    int spent; /* see may_look */
};

/* A receive that the library is matching. */
struct posting {
    uint64_t id; /* 0 if there is nothing to report */
    int source, tag;
};

/* These need the communicator's lock. */
struct posting note_post(struct comm *c, int source, int tag);
/* The library has answered a wildcard probe with this status, or with nothing if it is NULL. */
void observe_probe(struct comm *c, int tag, const MPI_Status *status);
/* Whether a probe or test may be spent on observing, and what it found. */
bool may_look(struct comm *c);
void looked(struct comm *c, bool found);

/* Ends a posting. The status is NULL if it is not known. The list is that of MPI_Waitany, or 0. The caller must not
 * hold the lock. */
void note_completion(struct comm *c, struct posting *p, int list, const MPI_Status *status);

/* Whether a completed receive's status describes a message. */
bool has_message(const struct comm *c, const MPI_Status *status);

#endif
