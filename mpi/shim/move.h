/* When to move messages out of the library. The engine can be fair only among those that it has, so a wildcard call
 * moves all that the library has, by matched probes, until one misses. But a miss is dear, and is also what makes
 * either library read the network. Three things therefore cut a move short, or put it off:
 *
 * - A rank that was polling an empty library a moment ago takes the first message, and looks no further.
 * - After a move that brought messages from N sources, the next waits until N have been taken or a moment has passed.
 * - Under a flood, we would read the network faster than the program receives, where the library alone lets the network
 *   slow the sender. So once the held messages take more memory than the read-ahead, the program must take as many as a
 *   move has read before there is another.
 *
 * To the engine, each is only a message that arrives a little later. All of this needs the communicator's lock. */
#ifndef FAIRMATCH_MOVE_H
#define FAIRMATCH_MOVE_H

#include <stdbool.h>
#include <stdint.h>

struct comm;

/* The most that either library reads from one source when a probe or test misses. */
enum { READ_PER_SOURCE = 64 };

struct mover {
    int suspended; /* calls that are receiving in the library without the lock, so that nothing may be moved */

    bool idle;        /* the last wildcard call found nothing */
    int64_t moved_at; /* when the last move began */
    bool in_a_row;    /* that was a moment after the one before */
    bool missed;      /* the last probe of a move found nothing */
    int64_t quiet_at; /* when the network was last known to be empty: the first of two misses in a row */
    int debt;         /* messages to take before the next move */
    int64_t due;      /* when the debt lapses */

    int64_t read_ahead; /* in bytes */
    int64_t next_timing;
    unsigned arrivals, directed;
    bool hints_read, no_any_source, no_any_tag;
};

/* Brings the held messages up to date for a call. It returns true if the library had none left, and so cannot answer
 * the call either. */
bool prepare(struct comm *c, int source, int tag);

/* Looks once more for a wildcard call that has no answer, if that could give it one. `complete` is what prepare
 * returned, and is kept up to date. Returns whether anything was moved. */
bool move_again(struct comm *c, int tag, bool receiving, bool *complete);

#endif
