#include "pool.h"

#include <limits.h>

#include "openmpi.h"

/* To look at a request that has not completed makes the library read the network, so a call makes few such looks. */
enum { MOST_MISSES = 4 };

static bool wildcard(const struct tracked *t) {
    return t != NULL && t->active && t->receive.source == MPI_ANY_SOURCE && can_peek(t);
}

/* A list goes by the number that its requests already have. The engine keeps each number's choices apart. */
static int number_list(const struct claim *c) {
    static atomic_uint lists;
    for (int i = 0; i < c->count; i++)
        if (c->tracked[i] != NULL && c->tracked[i]->list != 0)
            return c->tracked[i]->list;
    return (int)(lists++ % INT_MAX) + 1;
}

static bool peek(const struct claim *c, int i, MPI_Status *status) {
    int done = 0;
    allow_yield(false);
    int result = library.Request_get_status(c->requests[i], &done, status);
    allow_yield(true);
    return result == MPI_SUCCESS && done && has_message(c->tracked[i]->comm, status);
}

static void tell_of(struct tracked *t, enum event_kind kind, int list, const MPI_Status *status) {
    struct event e = message_event(kind, status);
    e.list = t->list = list;
    LOCKED(&t->comm->lock);
    tell(t->comm, e);
}

static bool same_pattern(const struct tracked *a, const struct tracked *b) {
    return a->comm == b->comm && a->receive.tag == b->receive.tag;
}

/* Whether it is a wildcard receive that is not known to have completed. */
static bool pending(const struct tracked *t) { return wildcard(t) && !t->ready; }

/* Returns the newest pending receive with none of these patterns, or NULL. */
static const struct tracked *newest_pending(const struct claim *c, const struct tracked *const except[], int count) {
    const struct tracked *newest = NULL;
    for (int i = 0; i < c->count; i++) {
        const struct tracked *t = c->tracked[i];
        bool newer = pending(t) && (newest == NULL || t->order > newest->order);
        for (int k = 0; newer && k < count; k++)
            newer = !same_pattern(t, except[k]);
        if (newer)
            newest = t;
    }
    return newest;
}

/* Returns the place of the oldest pending receive with the pattern of `like`, which is pending itself. */
static int oldest_pending(const struct claim *c, const struct tracked *like) {
    int oldest = -1;
    for (int i = 0; i < c->count; i++) {
        const struct tracked *t = c->tracked[i];
        if (pending(t) && same_pattern(t, like) && (oldest < 0 || t->order < c->tracked[oldest]->order))
            oldest = i;
    }
    return oldest;
}

/* While a pattern has a receive ready, one that completes during this call must not go ahead of it. */
static void withhold_pending(const struct claim *c, const struct tracked *like, MPI_Request offered[]) {
    bool any_ready = false;
    for (int i = 0; i < c->count && !any_ready; i++)
        any_ready = wildcard(c->tracked[i]) && c->tracked[i]->ready && same_pattern(c->tracked[i], like);
    for (int i = 0; i < c->count && any_ready; i++)
        if (pending(c->tracked[i]) && same_pattern(c->tracked[i], like))
            offered[i] = MPI_REQUEST_NULL;
}

/* Receives with the same pattern match in the order of starting, so we look no further than the first that has not
 * completed. The pattern that was started last comes first, since a busy one is started often. */
static void find_ready(const struct claim *c, MPI_Request offered[]) {
    const struct tracked *missed[MOST_MISSES];
    int list = 0;
    for (int misses = 0; misses < MOST_MISSES;) {
        const struct tracked *newest = newest_pending(c, missed, misses);
        if (newest == NULL)
            return;
        int oldest = oldest_pending(c, newest);
        struct tracked *t = c->tracked[oldest];
        MPI_Status status;
        if (peek(c, oldest, &status)) {
            list = list != 0 ? list : number_list(c);
            tell_of(t, EVENT_READY, list, &status);
            t->ready = true;
            t->source = status.MPI_SOURCE;
        } else {
            missed[misses++] = t;
            withhold_pending(c, t, offered);
        }
    }
}

static bool same_pool(const struct tracked *t, const struct tracked *member) {
    return t != NULL && t->ready && t->comm == member->comm && t->list == member->list;
}

/* Returns the chosen source's oldest. If the program has moved that source's receives to another list, it returns the
 * oldest of all. */
static int choose(const struct claim *c, int first) {
    const struct tracked *member = c->tracked[first];
    LOCKED(&member->comm->lock);
    int source = (int)ask(member->comm, (struct event){.kind = EVENT_CHOOSE, .list = member->list}) - 1;
    int best = first;
    for (int i = first + 1; i < c->count; i++) {
        const struct tracked *t = c->tracked[i];
        const struct tracked *b = c->tracked[best];
        if (same_pool(t, member) &&
            ((t->source == source) != (b->source == source) ? t->source == source : t->order < b->order))
            best = i;
    }
    return best;
}

void choose_in_pools(struct claim *c, MPI_Request offered[]) {
    int wildcards = 0;
    for (int i = 0; i < c->count; i++)
        wildcards += wildcard(c->tracked[i]);
    if (wildcards < 2)
        return;
    find_ready(c, offered);

    for (int first = 0; first < c->count; first++) {
        const struct tracked *member = c->tracked[first];
        if (member == NULL || !member->ready || offered[first] == MPI_REQUEST_NULL)
            continue;
        int chosen = choose(c, first);
        for (int i = first; i < c->count; i++)
            if (i != chosen && same_pool(c->tracked[i], member))
                offered[i] = MPI_REQUEST_NULL;
    }
}

static bool may_look_at(const struct tracked *t) {
    LOCKED(&t->comm->lock);
    return may_look(t->comm);
}

void observe_waitany(struct claim *c, int i, const MPI_Status *status) {
    static __thread unsigned step;
    struct tracked *served = c->tracked[i];
    if (served == NULL || !served->active || c->count < 2 || !has_message(served->comm, status))
        return;
    int list = number_list(c);
    tell_of(served, EVENT_ANSWERED, list, status);

    unsigned count = (unsigned)c->count;
    step++;
    int other = (int)((step + step / count) % count);
    struct tracked *t = c->tracked[other];
    if (other == i || t == NULL || !t->active || !can_peek(t) || !may_look_at(t))
        return;
    MPI_Status waiting;
    bool found = peek(c, other, &waiting);
    if (found)
        tell_of(t, EVENT_WAITING, list, &waiting);
    LOCKED(&t->comm->lock);
    looked(t->comm, found);
}
