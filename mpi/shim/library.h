/* The program's own MPI library. It is found at run time, and every call goes through `library`. */
#ifndef FAIRMATCH_LIBRARY_H
#define FAIRMATCH_LIBRARY_H

#include <mpi.h>
#include <stdbool.h>

#define HAS_LARGE_COUNTS (MPI_VERSION >= 4)
#define HAS_GET_STATUS_ANY (MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1))
/* Open MPI 5 has these parts of MPI 4, with partitioned communication, and says that it is MPI 3.1. */
#if MPI_VERSION >= 4 || (defined OPEN_MPI && OMPI_MAJOR_VERSION >= 5)
#define HAS_SESSIONS 1
#define HAS_ISENDRECV 1
#else
#define HAS_SESSIONS 0
#define HAS_ISENDRECV 0
#endif

#ifdef OPEN_MPI
#define IS_OPEN_MPI 1
#else
#define IS_OPEN_MPI 0
#endif

// clang-format off
#define BASIC_CALLS(X) \
    X(Abort) X(Cancel) X(Comm_call_errhandler) X(Comm_create_group) X(Comm_disconnect) X(Comm_free) X(Comm_get_attr) \
    X(Comm_get_info) X(Comm_get_name) X(Comm_get_parent) X(Comm_group) X(Comm_rank) X(Comm_remote_group) \
    X(Comm_remote_size) X(Comm_size) X(Comm_test_inter) X(Finalize) X(Get_count) X(Get_elements_x) X(Group_difference) \
    X(Group_free) X(Group_rank) X(Group_size) X(Group_translate_ranks) X(Improbe) X(Imrecv) X(Info_free) X(Info_get) \
    X(Init) X(Init_thread) X(Intercomm_create) X(Iprobe) X(Irecv) X(Isend) X(Mprobe) X(Mrecv) X(Pack) X(Pack_size) \
    X(Probe) X(Query_thread) X(Recv) X(Recv_init) X(Request_free) X(Request_get_status) X(Sendrecv) \
    X(Sendrecv_replace) X(Start) X(Startall) X(Test) X(Test_cancelled) X(Testall) X(Testany) X(Testsome) X(Type_dup) \
    X(Type_free) X(Type_get_envelope) X(Type_size_x) X(Wait) X(Waitall) X(Waitany) X(Waitsome)

#if HAS_SESSIONS
#define SESSION_CALLS(X) X(Group_from_session_pset) X(Precv_init) X(Psend_init) X(Session_finalize) X(Session_init)
#else
#define SESSION_CALLS(X)
#endif

#if HAS_ISENDRECV
#define ISENDRECV_CALLS(X) X(Isendrecv) X(Isendrecv_replace)
#else
#define ISENDRECV_CALLS(X)
#endif

#if HAS_LARGE_COUNTS
#define LARGE_COUNT_CALLS(X) \
    X(Imrecv_c) X(Irecv_c) X(Mrecv_c) X(Isend_c) X(Isendrecv_c) X(Isendrecv_replace_c) X(Pack_c) X(Pack_size_c) X(Recv_c) \
    X(Recv_init_c) X(Sendrecv_c) X(Sendrecv_replace_c) X(Type_get_envelope_c)
#else
#define LARGE_COUNT_CALLS(X)
#endif

#if HAS_GET_STATUS_ANY
#define GET_STATUS_CALLS(X) X(Request_get_status_all) X(Request_get_status_any) X(Request_get_status_some)
#else
#define GET_STATUS_CALLS(X)
#endif

#define CALLS(X) BASIC_CALLS(X) SESSION_CALLS(X) ISENDRECV_CALLS(X) LARGE_COUNT_CALLS(X) GET_STATUS_CALLS(X)

/* Open MPI's predefined handles are the addresses of its variables. */
#ifdef OPEN_MPI
#define HANDLES(X) \
    X(ompi_message_null) X(ompi_mpi_byte) X(ompi_mpi_comm_null) X(ompi_mpi_comm_world) X(ompi_mpi_datatype_null) \
    X(ompi_mpi_group_null) X(ompi_mpi_packed) X(ompi_request_null)
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, name) ((type)library.name)
#else
#define HANDLES(X)
#endif
// clang-format on

struct library {
    bool found;
    char name[80];                           /* such as "MPICH 5.0.2" */
    int (*Request_is_complete)(MPI_Request); /* MPICH's, from 4.3; or NULL */
#define DECLARE_CALL(name) __typeof__ (&PMPI_##name)(name);
#define DECLARE_HANDLE(name) void *(name);
    CALLS(DECLARE_CALL)
    HANDLES(DECLARE_HANDLE)
};

extern struct library library;

/* Exits with the cause if the process has no MPI library, or one that this build does not fit. */
void find_library(void);

/* Every wrapper begins with this. Only an erroneous program gets past the test, by calling MPI before MPI_Init. */
static inline void need_library(void) {
    if (__builtin_expect(!library.found, 0))
        find_library();
}

/* Returns a symbol of the library or of one that it needs, or NULL. */
void *library_symbol(const char *name);

/* Calls the large-count form where there is one. Where there is none, counts come only from ints. */
#if HAS_LARGE_COUNTS
#define LARGE(name) library.name##_c
typedef MPI_Count count_t;
#else
#define LARGE(name) library.name
typedef int count_t;
#endif

/* Follows the definition of a PMPI_ name, and gives it the MPI_ name too. Fortran bindings, MPI-IO and profiling tools
 * call the first, and a receive that went round us could miss a message that we hold. */
#define WRAPS(name) extern __typeof__(PMPI_##name) MPI_##name __attribute__((alias("PMPI_" #name)))

#endif
