/* The threads on which the engine runs: the program's, and Go's own. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "signal_stack.h"

static atomic_int callers;
static pthread_key_t caller_key;

static void forget_caller(void *count) { --*(atomic_int *)count; }

static void make_caller_key(void) { pthread_key_create(&caller_key, forget_caller); }

/* Counts this thread of the program's until it ends, and returns the count. */
__attribute__((visibility("hidden"))) int count_caller(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_caller_key);
    pthread_setspecific(caller_key, &callers);
    return ++callers;
}

struct start {
    void *(*routine)(void *);
    void *argument;
};

static void *start_with_signal_stack(void *allocated) {
    struct start start = *(struct start *)allocated;
    free(allocated);
    give_signal_stack();
    return start.routine(start.argument);
}

/* Go's own threads unblock SIGCHLD, SIGPROF and the like, so the program's handlers can run on them. The linker sends
 * the engine's calls of pthread_create here, and no others. Go makes them with every signal blocked. */
__attribute__((visibility("hidden"))) typeof(pthread_create) __wrap_pthread_create;
typeof(pthread_create) __real_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    struct start *start = malloc(sizeof *start);
    if (start == NULL)
        return EAGAIN;
    *start = (struct start){routine, argument};
    int error = __real_pthread_create(thread, attributes, start_with_signal_stack, start);
    if (error != 0)
        free(start);
    return error;
}
