/* The four probes. A matched probe is one with a message to fill in. */
#include <sched.h>
#include <stdlib.h>

#include "comm.h"

/* Threads may outnumber the cores, so a blocking probe gives up its core after so many polls. */
enum { POLLS_BEFORE_YIELDING = 64 };

struct probe {
    int source, tag;
    MPI_Comm comm;
    MPI_Message *message; /* NULL if the probe takes nothing */
    MPI_Status *status;
};

static int library_iprobe(const struct probe *p, int *found, MPI_Status *status) {
    if (p->message != NULL)
        return library.Improbe(p->source, p->tag, p->comm, found, p->message, status);
    return library.Iprobe(p->source, p->tag, p->comm, found, status);
}

static int library_probe(const struct probe *p, MPI_Status *status) {
    if (p->message != NULL)
        return library.Mprobe(p->source, p->tag, p->comm, p->message, status);
    return library.Probe(p->source, p->tag, p->comm, status);
}

/* A probe leaves the field MPI_ERROR as the program had it. */
static void give_status(const struct probe *p, const MPI_Status *status) {
    if (p->status == MPI_STATUS_IGNORE)
        return;
    int error = p->status->MPI_ERROR;
    *p->status = *status;
    p->status->MPI_ERROR = error;
}

/* Passes on an answer of the library's own. */
static void library_answered(struct comm *c, const struct probe *p, const MPI_Status *status) {
    give_status(p, status);
    if (!process.records)
        return;
    LOCKED(&c->lock);
    if (p->message != NULL) {
        struct posting posting = note_post(c, p->source, p->tag);
        note_completion(c, &posting, 0, status);
    } else if (process.observes && p->source == MPI_ANY_SOURCE) {
        observe_probe(c, p->tag, status);
    }
}

static int probe_once(struct comm *c, const struct probe *p, int *found) {
    LOCKED(&c->lock);
    bool complete = prepare(c, p->source, p->tag);
    struct held *m = answer(c, p->message != NULL ? EVENT_MPROBE : EVENT_PROBE, p->source, p->tag, &complete);
    *found = m != NULL;
    if (m != NULL) {
        give_status(p, &m->status);
        if (p->message != NULL) {
            *p->message = m->message;
            free(m);
        }
        return MPI_SUCCESS;
    }
    if (complete) {
        if (p->message != NULL)
            *p->message = MPI_MESSAGE_NULL;
        return MPI_SUCCESS;
    }

    MPI_Status status = {0}; /* MPICH leaves the bit for MPI_Test_cancelled as it finds it */
    int result = library_iprobe(p, found, &status);
    if (result == MPI_SUCCESS && *found)
        library_answered(c, p, &status);
    else if (process.observes)
        observe_probe(c, p->tag, NULL);
    return result;
}

static struct comm *comm_of(const struct probe *p) {
    struct comm *c = comm_for(p->comm, p->source, p->tag);
    return p->status != NULL || p->status == MPI_STATUS_IGNORE ? c : NULL;
}

static int iprobe(const struct probe *p, int *found) {
    struct comm *c = comm_of(p);
    if (c == NULL || found == NULL)
        return library_iprobe(p, found, p->status);
    int result = probe_once(c, p, found);
    if (!*found && c->lock.waiters > 0)
        sched_yield(); /* or a loop of probes would take the lock again before the waiter wakes */
    return result;
}

/* A blocking probe polls. In the library it would get the library's choice of source, and would not see a message that
 * another thread moves meanwhile. */
static int probe(const struct probe *p) {
    struct comm *c = comm_of(p);
    if (c == NULL)
        return library_probe(p, p->status);
    bool may_block = process.observes || (!process.threaded && p->source != MPI_ANY_SOURCE);
    for (unsigned polls = 0;; polls++) {
        int found = 0;
        int result = probe_once(c, p, &found);
        if (result != MPI_SUCCESS || found)
            return result;
        if (may_block)
            break;
        if (process.threaded && (polls >= POLLS_BEFORE_YIELDING || c->lock.waiters > 0))
            sched_yield();
    }
    MPI_Status status = {0}; /* as in probe_once */
    int result = library_probe(p, &status);
    if (result == MPI_SUCCESS)
        library_answered(c, p, &status);
    return result;
}

int PMPI_Iprobe(int source, int tag, MPI_Comm comm, int *found, MPI_Status *status) {
    return iprobe(&(struct probe){source, tag, comm, NULL, status}, found);
}
WRAPS(Iprobe);

int PMPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) {
    return probe(&(struct probe){source, tag, comm, NULL, status});
}
WRAPS(Probe);

int PMPI_Improbe(int source, int tag, MPI_Comm comm, int *found, MPI_Message *message, MPI_Status *status) {
    need_library();
    if (message == NULL)
        return library.Improbe(source, tag, comm, found, message, status);
    return iprobe(&(struct probe){source, tag, comm, message, status}, found);
}
WRAPS(Improbe);

int PMPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
    need_library();
    if (message == NULL)
        return library.Mprobe(source, tag, comm, message, status);
    return probe(&(struct probe){source, tag, comm, message, status});
}
WRAPS(Mprobe);
