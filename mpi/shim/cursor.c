#include "cursor.h"

#include <stdlib.h>

enum { REMEMBERED = 16 };

struct cursor {
    MPI_Request next;
    /* Where that was. The libraries give one handle to every send that completes at once, so it may not be enough. */
    const MPI_Request *list;
    int count, index;
};

static __thread struct cursor cursors[REMEMBERED]; /* newest first */
static __thread int known;
static __thread bool dropped; /* a cursor has made room for another */
static __thread unsigned seed;

static void remove_cursor(int i) {
    for (known--; i < known; i++)
        cursors[i] = cursors[i + 1];
}

static bool in_place(const struct cursor *c, int count, const MPI_Request requests[]) {
    return c->count == count && requests[c->index] == c->next;
}

static int own_cursor(int count, const MPI_Request requests[]) {
    for (int i = 0; i < known; i++)
        if (cursors[i].list == requests && in_place(&cursors[i], count, requests))
            return i;
    return -1;
}

int whose_turn(int count, const MPI_Request requests[]) {
    int own = own_cursor(count, requests);
    if (own >= 0)
        return cursors[own].index;
    for (int c = 0; c < known; c++)
        for (int i = 0; i < count; i++)
            if (requests[i] == cursors[c].next)
                return i;
    /* A new list begins at its first request, as in the library. One that may have lost its cursor must not always. */
    return dropped ? rand_r(&seed) % count : 0;
}

void pass_turn(int count, const MPI_Request requests[], int served) {
    int own = own_cursor(count, requests);
    if (own >= 0)
        remove_cursor(own);
    int next = (served + 1) % count;
    while (next != served && requests[next] == MPI_REQUEST_NULL)
        next = (next + 1) % count;
    if (next == served)
        return;
    dropped |= known == REMEMBERED;
    known += known < REMEMBERED;
    for (int i = known - 1; i > 0; i--)
        cursors[i] = cursors[i - 1];
    cursors[0] = (struct cursor){requests[next], requests, count, next};
}

void forget_turn(int count, const MPI_Request requests[]) {
    for (int i = known - 1; i >= 0 && requests != NULL; i--)
        if (in_place(&cursors[i], count, requests))
            remove_cursor(i);
}
