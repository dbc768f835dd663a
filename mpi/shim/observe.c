#include "observe.h"

#include "comm.h"
#include "openmpi.h"

/* A probe that misses makes the library read the network. Under a flood that would pile up messages which the library
 * alone leaves with their senders. So a miss is paid for by many answers, with an allowance that is renewed whenever
 * the program finds nothing itself. */
enum { ANSWERS_PER_MISS = 128, FREE_MISSES = 64 };

bool may_look(struct comm *c) {
    c->observer.spent -= c->observer.spent > 0;
    return !c->freed && c->observer.spent / ANSWERS_PER_MISS < FREE_MISSES + c->size;
}

void looked(struct comm *c, bool found) { c->observer.spent += found ? 0 : ANSWERS_PER_MISS; }

static void tell_of(struct comm *c, enum event_kind kind, int tag, const MPI_Status *status) {
    struct event e = message_event(kind, status);
    e.asked_tag = tag == MPI_ANY_TAG ? ANY : tag;
    tell(c, e);
}

static void look_at_next_source(struct comm *c, int tag) {
    if (!may_look(c))
        return;
    /* Each lap starts one further on, in case two patterns share a counter. */
    unsigned step = c->observer.steps[(unsigned)tag % OBSERVED_PATTERNS]++;
    int source = (int)((step + step / (unsigned)c->size) % (unsigned)c->size);
    int found = 0;
    MPI_Status status;
    allow_yield(false);
    int result = library.Iprobe(source, tag, c->handle, &found, &status);
    allow_yield(true);
    looked(c, found);
    if (result == MPI_SUCCESS && found) {
        tell_of(c, EVENT_WAITING, tag, &status);
    } else {
        struct event e = asking_event(EVENT_ABSENT, source, tag);
        e.source = source;
        tell(c, e);
    }
}

void observe_probe(struct comm *c, int tag, const MPI_Status *status) {
    if (status == NULL) {
        c->observer.spent = 0;
        return;
    }
    tell_of(c, EVENT_ANSWERED, tag, status);
    look_at_next_source(c, tag);
}

struct posting note_post(struct comm *c, int source, int tag) {
    if (!process.records)
        return (struct posting){0};
    struct event e = asking_event(EVENT_POST, source, tag);
    static atomic_ulong posts;
    e.id = ++posts;
    tell(c, e);
    retain_comm(c);
    return (struct posting){e.id, source, tag};
}

bool has_message(const struct comm *c, const MPI_Status *status) {
    int cancelled = 0;
    library.Test_cancelled(status, &cancelled);
    return !cancelled && status->MPI_SOURCE >= 0 && status->MPI_SOURCE < c->size && status->MPI_TAG >= 0;
}

static void report(struct comm *c, const struct posting *p, int list, const MPI_Status *status) {
    LOCKED(&c->lock);
    if (status == NULL || !has_message(c, status)) {
        tell(c, (struct event){.kind = EVENT_CANCEL, .id = p->id});
        return;
    }
    bool chosen = process.observes && p->source == MPI_ANY_SOURCE;
    if (chosen)
        tell_of(c, EVENT_ANSWERED, p->tag, status);
    struct event e = message_event(EVENT_COMPLETE, status);
    e.id = p->id;
    e.list = list;
    tell(c, e);
    if (chosen)
        look_at_next_source(c, p->tag);
}

void note_completion(struct comm *c, struct posting *p, int list, const MPI_Status *status) {
    if (p->id == 0)
        return;
    report(c, p, list, status);
    p->id = 0;
    release_comm(c);
}
