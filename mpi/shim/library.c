#include "library.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "fail.h"

#define TEXT(x) #x
#define NUMBER(x) TEXT(x)

#ifdef OPEN_MPI
#define BUILT_FOR "Open MPI " NUMBER(OMPI_MAJOR_VERSION) "." NUMBER(OMPI_MINOR_VERSION) "." NUMBER(OMPI_RELEASE_VERSION)
#elif defined MPICH_VERSION
#define BUILT_FOR "MPICH " MPICH_VERSION
#else
#error "libfairmatch.so serves Open MPI, MPICH and their derivatives: set MPICC to the compiler of one"
#endif

struct library library;

static void *handle;
static const char *path;

/* Every MPI library has this call, and we do not wrap it. Its arguments are the same in all of them. */
static const char VERSION_CALL[] = "PMPI_Get_library_version";

/* Looks in every loaded object, since Python loads its extensions where RTLD_NEXT does not reach. */
static bool locate(void) {
    void *call = dlsym(RTLD_DEFAULT, VERSION_CALL);
    struct link_map *object = NULL;
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &object);
    for (; object != NULL && call == NULL; object = object->l_next) {
        void *loaded = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (loaded != NULL) {
            call = dlsym(loaded, VERSION_CALL);
            dlclose(loaded);
        }
    }
    Dl_info where;
    if (call == NULL || !dladdr(call, &where))
        return false;
    path = where.dli_fname;
    handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return handle != NULL;
}

void *library_symbol(const char *name) { return dlsym(handle, name); }

/* Open MPI says "Open MPI v5.0.11, package: ...", and MPICH "MPICH Version:      5.0.2\n...". */
static void read_name(void) {
    static char text[8192]; /* the longest that any library may write */
    int length = 0;
    ((int (*)(char *, int *))library_symbol(VERSION_CALL))(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    char version[32];
    if (sscanf(text, "Open MPI v%31s", version) == 1)
        snprintf(library.name, sizeof library.name, "Open MPI %s", version);
    else if (sscanf(text, "MPICH Version: %31s", version) == 1)
        snprintf(library.name, sizeof library.name, "MPICH %s", version);
    else
        snprintf(library.name, sizeof library.name, "%.79s", text);
}

/* Constants and handles differ between the families, and a newer library has receiving calls that we would not wrap. */
static bool fits(void) {
    return IS_OPEN_MPI == (library_symbol("ompi_mpi_comm_world") != NULL) && strstr(path, "libmpi_abi") == NULL &&
           HAS_ISENDRECV == (library_symbol("PMPI_Isendrecv") != NULL) &&
           HAS_LARGE_COUNTS == (library_symbol("PMPI_Recv_c") != NULL) &&
           HAS_GET_STATUS_ANY == (library_symbol("PMPI_Request_get_status_any") != NULL);
}

#ifdef OPEN_MPI
/* A program that names one of the library's variables has the only live copy of it. */
static void *variable(const char *name) {
    void *copy = dlsym(RTLD_DEFAULT, name);
    return copy != NULL ? copy : library_symbol(name);
}
#endif

static void bind_library(void) {
    read_name();
    if (!fits())
        refuse("libfairmatch.so was built for " BUILT_FOR ", but %s runs on %s (%s): build it for that library, with "
               "\"make -C mpi install MPICC=ITS_MPICC PREFIX=DIR\"",
               program_invocation_short_name, library.name, path);
#define BIND_CALL(name) library.name = library_symbol("PMPI_" #name);
#define BIND_HANDLE(name) library.name = variable(#name);
    CALLS(BIND_CALL)
    HANDLES(BIND_HANDLE)
    library.Request_is_complete = library_symbol("PMPIX_Request_is_complete");
    library.found = true;
}

void find_library(void) {
    static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&finding);
    if (!library.found) {
        if (!locate())
            refuse("%s calls MPI, but has no shared MPI library with a profiling interface",
                   program_invocation_short_name);
        bind_library();
    }
    pthread_mutex_unlock(&finding);
}

/* A program that is linked with the wrong library is stopped before its main. A shell has none, and is left alone. */
__attribute__((constructor)) static void check_early(void) {
    if (dlsym(RTLD_DEFAULT, VERSION_CALL) != NULL)
        find_library();
    dlerror(); /* which the program would take for its own */
}
