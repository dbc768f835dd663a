#include "cursor.h"

#include <stdlib.h>

enum { REMEMBERED = 16 };

struct cursor {
    MPI_Request next;
    /* Where that was. The libraries give one handle to every send that completes at once, so it may not be enough. */
    const MPI_Request *list;
    int count, index;
};

static __thread struct cursor cursors[REMEMBERED];
static __thread unsigned made; /* the newest is at made - 1 */
static __thread unsigned seed;

struct turn whose_turn(int count, const MPI_Request requests[]) {
    unsigned known = made < REMEMBERED ? made : REMEMBERED;
    for (unsigned age = 1; age <= known; age++) {
        struct cursor *c = &cursors[(made - age) % REMEMBERED];
        if (c->list == requests && c->count == count && requests[c->index] == c->next)
            return (struct turn){c->index, c};
    }
    for (unsigned age = 1; age <= known; age++)
        for (int i = 0; i < count; i++)
            if (requests[i] == cursors[(made - age) % REMEMBERED].next)
                return (struct turn){i, NULL};
    /* A list that is new, or forgotten, begins anywhere, so that no place is always first. */
    return (struct turn){rand_r(&seed) % count, NULL};
}

void pass_turn(struct turn turn, int count, const MPI_Request requests[], int served) {
    for (int i = (served + 1) % count; i != served; i = (i + 1) % count) {
        if (requests[i] != MPI_REQUEST_NULL) {
            struct cursor *c = turn.cursor != NULL ? turn.cursor : &cursors[made++ % REMEMBERED];
            *c = (struct cursor){requests[i], requests, count, i};
            return;
        }
    }
}
