/* The ways in which the library gives up. */
#ifndef FAIRMATCH_FAIL_H
#define FAIRMATCH_FAIL_H

#include <stddef.h>

/* The exit status for bad settings, as the command has it. */
enum { BAD_USAGE = 2 };

/* Prints the cause, and exits with BAD_USAGE. */
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As malloc, but aborts the process rather than return NULL. */
void *allocate(size_t bytes) __attribute__((malloc, returns_nonnull));

#endif
