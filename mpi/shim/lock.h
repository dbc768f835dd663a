/* Locks that cost nothing unless the program has MPI_THREAD_MULTIPLE. None is held while a call waits for a peer. */
#ifndef FAIRMATCH_LOCK_H
#define FAIRMATCH_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "process.h"

/* It is recursive, since the library may run the program's error handler, which may call MPI. */
struct lock {
    pthread_mutex_t mutex;
    atomic_int waiters;
};

#define LOCK_INITIALIZER                                                                                               \
    { .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP }

static inline struct lock *acquire(struct lock *l) {
    if (!process.threaded)
        return NULL;
    if (pthread_mutex_trylock(&l->mutex) != 0) {
        l->waiters++;
        pthread_mutex_lock(&l->mutex);
        l->waiters--;
    }
    return l;
}

static inline void release(struct lock *const *l) {
    if (*l != NULL)
        pthread_mutex_unlock(&(*l)->mutex);
}

/* Holds the lock to the end of the block. */
#define LOCKED(l) struct lock *held_lock __attribute__((cleanup(release), unused)) = acquire(l)

#endif
