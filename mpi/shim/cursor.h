/* Whose turn it is in a list of requests. A list has no name: Fortran and Python copy it for each call, and programs
 * close its gaps. One cursor for all lists would starve requests as Open MPI's one cursor starves sources. So a cursor
 * is remembered as the request that is next in turn, and a list is known by having that request. */
#ifndef FAIRMATCH_CURSOR_H
#define FAIRMATCH_CURSOR_H

#include "library.h"

int whose_turn(int count, const MPI_Request requests[]);

/* Says that the program is collecting all that has completed in a list, whose handles may then be reused. */
void forget_turn(int count, const MPI_Request requests[]);

/* Moves the turn on to the request after the one that was served. Returns whether it has gone round the list's end. */
bool pass_turn(int count, const MPI_Request requests[], int turn, int served);

#endif
