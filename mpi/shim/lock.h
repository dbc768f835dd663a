/* Locks that cost nothing unless the program has MPI_THREAD_MULTIPLE. None is held while a call waits for a peer, so a
 * thread that finds one taken only yields, and to let go is a plain store. */
#ifndef FAIRMATCH_LOCK_H
#define FAIRMATCH_LOCK_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "process.h"

/* The zero lock is free. A thread may take it again, since the library may run the program's error handler, which may
 * call MPI. */
struct lock {
    _Atomic pthread_t owner;
    atomic_int waiters;
};

static inline bool try_acquire(struct lock *l, pthread_t self) {
    pthread_t nobody = 0;
    return atomic_compare_exchange_strong_explicit(&l->owner, &nobody, self, memory_order_acquire,
                                                   memory_order_relaxed);
}

/* Returns what there is to release, which may be NULL. */
static inline struct lock *acquire(struct lock *l) {
    if (!process.threaded)
        return NULL;
    pthread_t self = pthread_self();
    if (atomic_load_explicit(&l->owner, memory_order_relaxed) == self)
        return NULL;
    if (!try_acquire(l, self)) {
        l->waiters++;
        while (l->owner != 0 || !try_acquire(l, self))
            sched_yield();
        l->waiters--;
    }
    return l;
}

static inline void release(struct lock *const *l) {
    if (*l != NULL)
        atomic_store_explicit(&(*l)->owner, 0, memory_order_release);
}

/* Holds the lock to the end of the block. */
#define LOCKED(l) struct lock *held_lock __attribute__((cleanup(release), unused)) = acquire(l)

#endif
