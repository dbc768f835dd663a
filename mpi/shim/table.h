/* A hash table from MPI's handles to what we keep for them. The zero table is empty. */
#ifndef FAIRMATCH_TABLE_H
#define FAIRMATCH_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* A handle is a pointer in Open MPI, and an int in MPICH. */
#define KEY(handle) ((uintptr_t)(handle))

struct table {
    struct slot {
        uintptr_t key;
        void *value; /* NULL in a free slot */
    } * slots;
    size_t size, used; /* size is a power of two, and more than twice used */
};

static inline size_t hash(uintptr_t key) { return (size_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> 32); }

void *table_get(const struct table *t, uintptr_t key);

/* Replaces any value that the key has. */
void table_put(struct table *t, uintptr_t key, void *value);

/* Removes the key if it still has this value. The library may have reused the handle, in another thread. */
void table_remove(struct table *t, uintptr_t key, const void *value);

#endif
