#include "table.h"

#include <stdlib.h>
#include <string.h>

#include "fail.h"

enum { SMALLEST = 64 };

/* Returns the key's slot, or the free one where it would go. */
static struct slot *find(const struct table *t, uintptr_t key) {
    size_t i = hash(key) & (t->size - 1);
    while (t->slots[i].value != NULL && t->slots[i].key != key)
        i = (i + 1) & (t->size - 1);
    return &t->slots[i];
}

static void resize(struct table *t, size_t size) {
    struct table old = *t;
    t->slots = memset(allocate(size * sizeof *t->slots), 0, size * sizeof *t->slots);
    t->size = size;
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].value != NULL)
            *find(t, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *table_get(const struct table *t, uintptr_t key) { return t->used == 0 ? NULL : find(t, key)->value; }

void table_put(struct table *t, uintptr_t key, void *value) {
    if (2 * (t->used + 1) >= t->size)
        resize(t, t->size == 0 ? SMALLEST : 2 * t->size);
    struct slot *s = find(t, key);
    t->used += s->value == NULL;
    *s = (struct slot){key, value};
}

void table_remove(struct table *t, uintptr_t key, const void *value) {
    if (table_get(t, key) != value)
        return;
    size_t mask = t->size - 1;
    size_t hole = (size_t)(find(t, key) - t->slots);
    /* A later entry moves into the hole if the hole lies on the way to it. */
    for (size_t i = (hole + 1) & mask; t->slots[i].value != NULL; i = (i + 1) & mask) {
        if (((i - hash(t->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            t->slots[hole] = t->slots[i];
            hole = i;
        }
    }
    t->slots[hole].value = NULL;
    t->used--;
}
