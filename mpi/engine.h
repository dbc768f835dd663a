/* What libfairmatch.so asks of the engine, which is written in Go. Nothing here depends on an MPI library, so one
 * engine serves them all. Wildcards are -1. */
#ifndef FAIRMATCH_ENGINE_H
#define FAIRMATCH_ENGINE_H

#include <stdint.h>

/* Raise this with any change to the file, so that an engine from another release is refused. */
enum { ENGINE_INTERFACE = 1 };

enum { ANY = -1 };

enum event_kind {
    /* The unexpected queue. A question is answered with a message's id, or 0. */
    EVENT_ARRIVE,  /* source, tag, size, id */
    EVENT_PROBE,   /* asked_source, asked_tag */
    EVENT_MPROBE,  /* likewise */
    EVENT_RECEIVE, /* likewise */

    /* Completed receives in one list of MPI_Waitany. The choice is answered with a source, plus 1. */
    EVENT_READY,   /* list, source, tag */
    EVENT_CHOOSE,  /* list */
    EVENT_COLLECT, /* list, source */

    /* Receives that the library matches. These serve only the figures and the trace. */
    EVENT_POST,     /* asked_source, asked_tag, id */
    EVENT_COMPLETE, /* id, list, source, tag, size */
    EVENT_CANCEL,   /* id */

    /* What is seen of the library's own choices, for asked_tag or else for a list. */
    EVENT_ANSWERED, /* source, tag */
    EVENT_WAITING,  /* source, tag */
    EVENT_ABSENT,   /* source */
};

struct event {
    int32_t kind;
    int32_t asked_source, asked_tag;
    int32_t source, tag;

    int32_t list; /* 0 for none */
    int64_t size;
    uint64_t id;
};

/* The answer of an engine that has failed, and has said why on standard error. */
#define ENGINE_FAILED UINT64_MAX

/* What fairmatch_configure found out. */
enum { MODE_OBSERVES = 1, MODE_RECORDS = 2, MODE_MEMORYLESS = 4, MODE_WORLD_RANKS = 8 };

enum ending { ENDING_FINALIZED, ENDING_ABORTED, ENDING_EXITED };

#endif
