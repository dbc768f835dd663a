/* Calls into the engine, and so into the Go runtime, which is loaded only when the program starts MPI. */
#ifndef FAIRMATCH_RUNTIME_H
#define FAIRMATCH_RUNTIME_H

#include <stdbool.h>

#include "../engine.h"

/* These two exit with the cause if they fail. The first returns the MODE_ flags. */
int engine_load(const char *policy, const char *out, bool traced);
void engine_begin(int rank, int size, const char *library_name, const char *program, const char *spawn);

void engine_end(enum ending ending);

uintptr_t engine_open(const char *name, int size, bool world, const int *world_ranks);
void engine_close(uintptr_t comm);

/* Returns the answer to the last event, or ENGINE_FAILED. */
uint64_t engine_apply(uintptr_t comm, const struct event *events, int count);

#endif
