/* The calls that send and receive at once. */
#ifndef FAIRMATCH_SENDRECV_H
#define FAIRMATCH_SENDRECV_H

#include "library.h"

/* Waits for the sends that MPI_Isendrecv has left to go on by themselves: on one communicator, or on all of them if it
 * is MPI_COMM_NULL. */
void finish_copied_sends(MPI_Comm comm);

#endif
