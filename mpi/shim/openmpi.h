/* What only Open MPI needs. With MPICH, all of it does nothing. */
#ifndef FAIRMATCH_OPENMPI_H
#define FAIRMATCH_OPENMPI_H

#include <stdbool.h>

/* With more ranks than cores, Open MPI gives up the core whenever a probe misses. That is right for the program's own
 * probes, but ours are made when it has work to do. */
void learn_yielding(void);
void allow_yield(bool allowed);

#endif
