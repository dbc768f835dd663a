#include "cursor.h"

#include <stdlib.h>

#include "table.h"

enum { REMEMBERED = 16 };

/* The libraries give one handle to every send that completes at once. So the next request may not be enough to know a
 * list by, and its address and its other requests are kept too. */
struct cursor {
    MPI_Request next;
    const MPI_Request *list;
    int count, index, served;
    size_t others;
};

static __thread struct cursor cursors[REMEMBERED]; /* newest first */
static __thread int known;
static __thread bool dropped; /* a cursor has made room for another */
static __thread unsigned seed;

static void remove_cursor(int i) {
    for (known--; i < known; i++)
        cursors[i] = cursors[i + 1];
}

/* Leaves out the request that was served, since the program will replace it. */
static size_t hash_of_others(int count, const MPI_Request requests[], int served) {
    size_t sum = 0;
    for (int i = 0; i < count; i++)
        sum = 31 * sum + (i == served ? 0 : hash(KEY(requests[i])));
    return sum;
}

static bool in_place(const struct cursor *c, int count, const MPI_Request requests[]) {
    return c->count == count && requests[c->index] == c->next;
}

static int own_cursor(int count, const MPI_Request requests[]) {
    for (int i = 0; i < known; i++)
        if (in_place(&cursors[i], count, requests) && cursors[i].list == requests)
            return i;
    for (int i = 0; i < known; i++)
        if (in_place(&cursors[i], count, requests) &&
            cursors[i].others == hash_of_others(count, requests, cursors[i].served))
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

/* Two lists of completed sends are alike but for their addresses, so one must not take the other's cursor away. */
void forget_turn(int count, const MPI_Request requests[]) {
    int own = requests != NULL ? own_cursor(count, requests) : -1;
    if (own >= 0 && (cursors[own].list == requests || requests[cursors[own].served] != cursors[own].next))
        remove_cursor(own);
}

bool pass_turn(int count, const MPI_Request requests[], int turn, int served) {
    forget_turn(count, requests);
    int next = (served + 1) % count;
    while (next != served && requests[next] == MPI_REQUEST_NULL)
        next = (next + 1) % count;
    if (next == served)
        return false;
    dropped |= known == REMEMBERED;
    known += known < REMEMBERED;
    for (int i = known - 1; i > 0; i--)
        cursors[i] = cursors[i - 1];
    cursors[0] =
        (struct cursor){requests[next], requests, count, next, served, hash_of_others(count, requests, served)};
    return served < turn || next < served;
}
