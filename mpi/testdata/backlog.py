"""The loops of backlog.c, through mpi4py."""

from array import array

from mpi4py import MPI

STEPS, SECOND_SENDER = 120, 3
WORK, SECOND, GO, SENT = range(1, 5)
LOOPS = "two-tags probe-wildcard probe-directed matched-probe persistent waitany testany".split()
world = MPI.COMM_WORLD


def send_backlog(count, tag, to, comm):
    for number in range(count):
        comm.Send(array("i", [world.rank, comm.rank, number]), to, tag)


def receive(loop, comm, sources):
    """Yields each message and its status, and then takes the rest of the backlogs."""
    got, status = array("i", [0] * 3), MPI.Status()
    each = [got[:] for _ in sources]
    requests = [comm.Irecv(b, s, WORK) for b, s in zip(each, sources) if loop.endswith("any")]
    persistent = comm.Recv_init(got, MPI.ANY_SOURCE, WORK)
    for _ in range(STEPS):
        if loop == "two-tags":
            comm.Recv(got, MPI.ANY_SOURCE, WORK, status)
            comm.Recv(got[:], MPI.ANY_SOURCE, SECOND)
        elif loop == "probe-wildcard":
            comm.Probe(MPI.ANY_SOURCE, WORK)
            comm.Recv(got, MPI.ANY_SOURCE, WORK, status)
        elif loop == "probe-directed":
            assert comm.Iprobe(status=status)
            comm.Recv(got, status.source, status.tag, status)
        elif loop == "matched-probe":
            comm.Mprobe(MPI.ANY_SOURCE, WORK).Recv(got, status)
        elif loop == "persistent":
            persistent.Start()
            persistent.Wait(status)
        else:
            i = MPI.Request.Waitany(requests, status) if loop == "waitany" else MPI.UNDEFINED
            while i == MPI.UNDEFINED:
                i, _ = MPI.Request.Testany(requests, status)
            got[:] = each[i]
            requests[i] = comm.Irecv(each[i], sources[i], WORK)
        yield got, status
    persistent.Free()
    MPI.Request.Waitall(requests)
    for source in sources:
        while comm.Iprobe(source, WORK):
            comm.Recv(got, source, WORK)


def serve(loop, comm, sources):
    for sender, source in enumerate(sources, 1):
        world.send(None, sender, GO)
        comm.recv(None, source, SENT)
    served = ""
    for (sender, source, number), status in receive(loop, comm, sources):
        assert (source, number) == (status.source, served.count(str(sender)))
        served += str(sender)
    return served


for name, comm, server, sources in [
    ("world", world, 0, range(1, 7)),
    ("duplicate", world.Dup(), 0, range(1, 7)),
    ("split", world.Split(0, -world.rank), 6, range(5, -1, -1)),
    ("inter", world.Split(world.rank == 0).Create_intercomm(0, world, world.rank == 0), 0, range(6)),
]:
    for loop in LOOPS:
        if world.rank == 0:
            print(f"{loop}/{name}", serve(loop, comm, sources))
            continue
        world.recv(None, 0, GO)
        send_backlog(STEPS + 1, WORK, server, comm)
        if loop == "two-tags" and world.rank == SECOND_SENDER:
            send_backlog(STEPS, SECOND, server, comm)
        comm.send(None, server, SENT)
