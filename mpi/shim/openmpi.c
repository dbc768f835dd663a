#include "openmpi.h"

#include <stddef.h>

#include "request.h"

static bool (*set_yield)(bool); /* NULL unless the library yields */

void learn_yielding(void) {
    const bool *yields = library_symbol("opal_progress_yield_when_idle");
    set_yield = yields != NULL && *yields ? library_symbol("opal_progress_set_yield_when_idle") : NULL;
}

void allow_yield(bool allowed) {
    if (set_yield != NULL)
        set_yield(allowed);
}

#ifdef OPEN_MPI
/* A few calls exchange messages of Open MPI's own on the program's communicator, with the program's tag, and receive
 * them behind our back. If we had moved one, they would wait for ever. MPI_ANY_TAG does not match negative tags, so the
 * exchange is given one: within the 24 bits that UCX keeps, and far from those that collectives count down through. */
enum { FIRST_HIDDEN_TAG = -(1 << 22), HIDDEN_TAGS = (1 << 22) - 3 };

static bool hides(int tag) { return process.started && !process.observes && tag >= 0 && tag <= process.highest_tag; }

static int hidden(int tag) { return FIRST_HIDDEN_TAG - tag % HIDDEN_TAGS; }

/* Both ends must hide the tag, or neither. Another job, such as a spawned one, is seldom cured. */
static bool in_this_job(MPI_Group group) {
    MPI_Group outsiders;
    int count = 0;
    library.Group_difference(group, process.world, &outsiders);
    library.Group_size(outsiders, &count);
    library.Group_free(&outsiders);
    return count == 0;
}

static bool side_in_this_job(MPI_Comm comm, int (*group_of)(MPI_Comm, MPI_Group *)) {
    MPI_Group group;
    group_of(comm, &group);
    bool ours = in_this_job(group);
    library.Group_free(&group);
    return ours;
}

static bool valid(MPI_Comm comm) { return comm != NULL && comm != MPI_COMM_NULL; }

static bool hides_on(MPI_Comm comm, int tag) {
    int inter = 0;
    if (!hides(tag) || !valid(comm))
        return false;
    library.Comm_test_inter(comm, &inter);
    return side_in_this_job(comm, library.Comm_group) && (!inter || side_in_this_job(comm, library.Comm_remote_group));
}

/* Only the leader has a bridge, and uses the tag. */
int PMPI_Intercomm_create(MPI_Comm local, int leader, MPI_Comm bridge, int remote_leader, int tag, MPI_Comm *made) {
    need_library();
    int rank = MPI_UNDEFINED;
    if (hides(tag) && valid(local))
        library.Comm_rank(local, &rank);
    bool hiding = rank == leader && hides_on(bridge, tag);
    return library.Intercomm_create(local, leader, bridge, remote_leader, hiding ? hidden(tag) : tag, made);
}
WRAPS(Intercomm_create);

/* The public call refuses a negative tag. So it gets only the cases that send nothing, and the function behind it the
 * rest. */
int PMPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made) {
    need_library();
    int (*create)(MPI_Comm, MPI_Group, int, MPI_Comm *) = library_symbol("ompi_comm_create_group");
    int rank = MPI_UNDEFINED;
    if (create != NULL && hides(tag) && valid(comm) && group != NULL && group != MPI_GROUP_NULL && made != NULL)
        library.Group_rank(group, &rank);
    if (rank == MPI_UNDEFINED || !in_this_job(group))
        return library.Comm_create_group(comm, group, tag, made);
    if (create(comm, group, hidden(tag), made) == MPI_SUCCESS)
        return MPI_SUCCESS;
    library.Comm_call_errhandler(comm, MPI_ERR_INTERN);
    return MPI_ERR_INTERN;
}
WRAPS(Comm_create_group);

#if HAS_SESSIONS
int PMPI_Psend_init(const void *buffer, int parts, MPI_Count count, MPI_Datatype type, int destination, int tag,
                    MPI_Comm comm, MPI_Info info, MPI_Request *request) {
    need_library();
    return library.Psend_init(buffer, parts, count, type, destination, hides_on(comm, tag) ? hidden(tag) : tag, comm,
                              info, request);
}
WRAPS(Psend_init);

/* It is tracked only so that its status can be given the program's tag. */
int PMPI_Precv_init(void *buffer, int parts, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                    MPI_Info info, MPI_Request *request) {
    struct comm *c = comm_for(comm, source, tag);
    bool hiding = c != NULL && hides_on(comm, tag);
    int result =
        library.Precv_init(buffer, parts, count, type, source, hiding ? hidden(tag) : tag, comm, info, request);
    if (hiding && result == MPI_SUCCESS)
        track(c, &(struct receive){.source = source, .tag = tag}, *request, true)->hidden_tag = true;
    return result;
}
WRAPS(Precv_init);
#endif
#endif
