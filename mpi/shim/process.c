/* The start and the end of MPI in a process. */
#include "process.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fail.h"
#include "openmpi.h"
#include "runtime.h"
#include "sendrecv.h"

enum { MIB = 1 << 20, MOST_READ_AHEAD_MIB = 1 << 20 };

struct process process = {.highest_tag = INT_MAX};

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static int users;     /* the world, and each session */
static bool aborting; /* which MPICH does through exit */
static pid_t owner;   /* the engine's threads do not survive a fork */

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value != NULL ? value : "";
}

static bool traced(void) {
    const char *value = setting("FAIRMATCH_TRACE");
    if (*value != '\0' && strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
        refuse("bad FAIRMATCH_TRACE \"%s\": want 1 or 0; the traces go into FAIRMATCH_OUT", value);
    return *value == '1';
}

static int64_t read_ahead(void) {
    const char *value = setting("FAIRMATCH_READ_AHEAD");
    if (*value == '\0')
        return -1;
    char *end = NULL;
    long mib = strtol(value, &end, 10);
    if (*end != '\0' || mib < 0 || mib > MOST_READ_AHEAD_MIB)
        refuse("bad FAIRMATCH_READ_AHEAD \"%s\": want a number of MiB, from 0 to %d", value, MOST_READ_AHEAD_MIB);
    return (int64_t)mib * MIB;
}

static void end(enum ending ending) {
    if (process.started && process.records && getpid() == owner)
        engine_end(ending);
}

static void at_exit(void) {
    if (users > 0 && !aborting)
        end(ENDING_EXITED);
}

/* Refuses bad settings while that is still a plain exit. */
static void before_init(void) {
    need_library();
    pthread_mutex_lock(&starting);
    if (owner == 0) {
        process.read_ahead = read_ahead();
        int mode = engine_load(setting("FAIRMATCH_POLICY"), setting("FAIRMATCH_OUT"), traced());
        process.observes = mode & MODE_OBSERVES;
        process.records = mode & MODE_RECORDS;
        process.memoryless = mode & MODE_MEMORYLESS;
        process.world_ranks = mode & MODE_WORLD_RANKS;
        owner = getpid();
        atexit(at_exit);
    }
    pthread_mutex_unlock(&starting);
}

/* A spawned job numbers its ranks from 0 again. Hydra gives it no name, but starts it from a proxy of its own. */
static void name_spawn(char *name, size_t size) {
    if (*setting("PMIX_NAMESPACE") != '\0')
        snprintf(name, size, "%s", setting("PMIX_NAMESPACE"));
    else
        snprintf(name, size, "%d", (int)getppid());
}

/* Takes over the group. */
static void after_init(MPI_Group world, bool threaded, bool spawned) {
    pthread_mutex_lock(&starting);
    process.threaded |= threaded;
    if (users++ == 0) {
        process.world = world;
        learn_yielding();
    } else {
        library.Group_free(&world);
    }
    if (!process.started) {
        int rank = 0;
        int size = 0;
        char spawn[128] = "";
        library.Group_rank(process.world, &rank);
        library.Group_size(process.world, &size);
        if (spawned)
            name_spawn(spawn, sizeof spawn);
        engine_begin(rank, size, library.name, program_invocation_short_name, spawn);
        process.started = true;
    }
    pthread_mutex_unlock(&starting);
}

static int after_world_init(int result) {
    if (result != MPI_SUCCESS)
        return result;
    int level = MPI_THREAD_MULTIPLE;
    int *highest_tag = NULL;
    int known = 0;
    MPI_Group world;
    MPI_Comm parent;
    library.Query_thread(&level);
    library.Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &highest_tag, &known);
    if (known)
        process.highest_tag = *highest_tag;
    library.Comm_group(MPI_COMM_WORLD, &world);
    library.Comm_get_parent(&parent);
    after_init(world, level == MPI_THREAD_MULTIPLE, parent != MPI_COMM_NULL);
    return result;
}

int PMPI_Init(int *argc, char ***argv) {
    before_init();
    return after_world_init(library.Init(argc, argv));
}
WRAPS(Init);

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    before_init();
    return after_world_init(library.Init_thread(argc, argv, required, provided));
}
WRAPS(Init_thread);

/* Messages that are still held stay so, as they would in the library. The program may yet receive them, from a
 * callback of MPI_COMM_SELF. */
static void before_finalize(void) {
    need_library();
    finish_copied_sends(MPI_COMM_NULL);
    pthread_mutex_lock(&starting);
    bool last = users > 0 && --users == 0;
    pthread_mutex_unlock(&starting);
    if (last) {
        library.Group_free(&process.world);
        end(ENDING_FINALIZED); /* now, since a launcher may kill the rank once it has finalized */
    }
}

int PMPI_Finalize(void) {
    before_finalize();
    return library.Finalize();
}
WRAPS(Finalize);

int PMPI_Abort(MPI_Comm comm, int code) {
    need_library();
    aborting = true;
    end(ENDING_ABORTED);
    return library.Abort(comm, code);
}
WRAPS(Abort);

#if HAS_SESSIONS
int PMPI_Session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session *session) {
    before_init();
    int result = library.Session_init(info, handler, session);
    MPI_Group world;
    if (result == MPI_SUCCESS && library.Group_from_session_pset(*session, "mpi://WORLD", &world) == MPI_SUCCESS)
        after_init(world, true, false);
    return result;
}
WRAPS(Session_init);

int PMPI_Session_finalize(MPI_Session *session) {
    before_finalize();
    return library.Session_finalize(session);
}
WRAPS(Session_finalize);
#endif
