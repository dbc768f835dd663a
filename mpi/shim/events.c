#include "events.h"

#include <stdlib.h>

#include "comm.h"
#include "fail.h"
#include "runtime.h"

static int *find_world_ranks(const struct comm *c) {
    int *sources = allocate((size_t)c->size * sizeof *sources);
    int *world_ranks = allocate((size_t)c->size * sizeof *world_ranks);
    for (int i = 0; i < c->size; i++)
        sources[i] = i;
    MPI_Group senders;
    (c->inter ? library.Comm_remote_group : library.Comm_group)(c->handle, &senders);
    library.Group_translate_ranks(senders, c->size, sources, process.world, world_ranks);
    library.Group_free(&senders);
    free(sources);
    for (int i = 0; i < c->size; i++)
        if (world_ranks[i] == MPI_UNDEFINED)
            world_ranks[i] = -1;
    return world_ranks;
}

void describe_comm(struct comm *c) {
    if (!process.world_ranks)
        return;
    int length = 0;
    library.Comm_get_name(c->handle, c->events.name, &length);
    if (c->handle != MPI_COMM_WORLD && process.world != MPI_GROUP_NULL)
        c->events.world_ranks = find_world_ranks(c);
}

static int64_t size_of(const MPI_Status *status) {
    int bytes = 0;
    library.Get_count(status, MPI_BYTE, &bytes);
    MPI_Count many = bytes;
    if (bytes == MPI_UNDEFINED)
        library.Get_elements_x(status, MPI_BYTE, &many);
    return many > 0 ? many : 0;
}

struct event message_event(enum event_kind kind, const MPI_Status *status) {
    return (struct event){.kind = kind, .source = status->MPI_SOURCE, .tag = status->MPI_TAG, .size = size_of(status)};
}

struct event asking_event(enum event_kind kind, int source, int tag) {
    return (struct event){.kind = kind,
                          .asked_source = source == MPI_ANY_SOURCE ? ANY : source,
                          .asked_tag = tag == MPI_ANY_TAG ? ANY : tag};
}

static uint64_t flush(struct comm *c) {
    struct events *events = &c->events;
    if (events->engine == 0)
        events->engine = engine_open(events->name, c->size, c->handle == MPI_COMM_WORLD, events->world_ranks);
    uint64_t answer = engine_apply(events->engine, events->pending, events->count);
    if (answer == ENGINE_FAILED) {
        PMPI_Abort(c->handle, EXIT_FAILURE);
        abort();
    }
    events->count = 0;
    events->told = true;
    return answer;
}

void tell(struct comm *c, struct event e) {
    c->events.pending[c->events.count++] = e;
    /* The figures of a job that hangs must not lack its last events. */
    if (c->events.count == MOST_EVENTS || process.records)
        flush(c);
}

uint64_t ask(struct comm *c, struct event e) {
    c->events.pending[c->events.count++] = e;
    return flush(c);
}

/* If the engine has heard nothing since it was last empty, then only one message has come and gone. That is what
 * match.Memoryless lets us leave out. */
void queue_emptied(struct comm *c) {
    struct events *events = &c->events;
    bool alone = process.memoryless && !events->told;
    int arrivals = 0;
    for (int i = 0; alone && i < events->count; i++) {
        arrivals += events->pending[i].kind == EVENT_ARRIVE;
        alone = arrivals <= 1 && events->pending[i].kind <= EVENT_RECEIVE;
    }
    if (!alone && events->count > 0)
        flush(c);
    events->count = 0;
    events->told = false;
}

void close_events(struct comm *c) {
    if (c->events.engine != 0)
        engine_close(c->events.engine);
    free(c->events.world_ranks);
    c->events = (struct events){0};
}
