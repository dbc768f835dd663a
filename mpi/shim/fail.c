#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void refuse(const char *format, ...) {
    char text[2048]; /* one write, so that ranks do not interleave */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments); // NOLINT(clang-analyzer-valist.Uninitialized): it is, just above
    va_end(arguments);
    fprintf(stderr, "fairmatch: %s\n", text);
    fflush(NULL);
    _exit(BAD_USAGE);
}

void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (memory == NULL) {
        fprintf(stderr, "fairmatch: out of memory, asking for %zu bytes\n", bytes);
        abort();
    }
    return memory;
}
