/* What holds for the whole process. MPI_Init sets it, and it does not change while MPI is in use. */
#ifndef FAIRMATCH_PROCESS_H
#define FAIRMATCH_PROCESS_H

#include <stdint.h>

#include "library.h"

struct process {
    bool started;
    bool threaded;    /* several threads may be in MPI at once, so locks are needed */
    bool observes;    /* the policy is native */
    bool records;     /* figures are kept, so the engine hears of every receive, at once */
    bool memoryless;  /* the policy need not hear of a message that comes and goes alone */
    bool world_ranks; /* the engine needs those of each communicator */
    int highest_tag;
    int64_t read_ahead; /* in bytes, or -1 for the default; see move.h */
    MPI_Group world;
};

extern struct process process;

#endif
