/* A pool is several wildcard receives in one list of MPI_Waitany. They take messages as those arrive, with nothing to
 * choose, so a sender that floods fills the pool, and the others wait behind it among the completed requests. So the
 * policy chooses again there. */
#ifndef FAIRMATCH_POOL_H
#define FAIRMATCH_POOL_H

#include "request.h"

/* Of each communicator's completed wildcard receives, leaves in `offered` only the one that the policy chooses. It is a
 * copy of the claim's requests. */
void choose_in_pools(struct claim *c, MPI_Request offered[]);

/* Under the policy native: the library has returned request i with this status. Looks at one other. */
void observe_waitany(struct claim *c, int i, const MPI_Status *status);

#endif
