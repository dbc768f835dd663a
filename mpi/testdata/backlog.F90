! The loops of backlog.c, through mpi_f08 (-DF08), the mpi module (-DF90) or mpif.h.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS_OF(name) type(MPI_Status) :: name
#define FIELD(name) status%name
#else
#define HANDLE(kind) integer
#define STATUS_OF(name) integer :: name(MPI_STATUS_SIZE)
#define FIELD(name) status(name)
#endif

program backlog
#if defined(F08)
    use mpi_f08
#elif defined(F90)
    use mpi
#endif
    use iso_c_binding, only: c_int
    implicit none
#if !defined(F08) && !defined(F90)
    include 'mpif.h'
#endif
    interface
        subroutine usleep(microseconds) bind(c)
            import c_int
            integer(c_int), value :: microseconds
        end subroutine
    end interface

    integer, parameter :: senders = 6, steps = 120, second_sender = 3, work = 1, second = 2, go = 3, sent = 4
    character(14), parameter :: loops(7) = [character(14) :: 'two-tags', 'probe-wildcard', 'probe-directed', &
                                            'matched-probe', 'persistent', 'waitany', 'testany']
    character(9), parameter :: names(4) = [character(9) :: 'world', 'duplicate', 'split', 'inter']
    integer, parameter :: servers(4) = [0, 0, 6, 0]
    integer, parameter :: sources(senders, 4) = reshape([1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6, &
                                                         5, 4, 3, 2, 1, 0, 0, 1, 2, 3, 4, 5], [senders, 4])
    HANDLE(MPI_Comm) :: comms(4), side
    integer :: rank, c, l, e

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    comms(1) = MPI_COMM_WORLD
    call MPI_Comm_dup(MPI_COMM_WORLD, comms(2), e)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comms(3), e)
    call MPI_Comm_split(MPI_COMM_WORLD, min(rank, 1), rank, side, e)
    call MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - min(rank, 1), 0, comms(4), e)
    do c = 1, size(comms)
        do l = 1, size(loops)
            if (rank == 0) then
                call serve(loops(l), comms(c))
            else
                call hear(0, go, MPI_COMM_WORLD)
                call send_backlog(steps + 1, work, servers(c), comms(c))
                if (l == 1 .and. rank == second_sender) call send_backlog(steps, second, servers(c), comms(c))
                call send_backlog(1, sent, servers(c), comms(c))
            end if
        end do
    end do
    call MPI_Finalize(e)

contains

    subroutine send_backlog(count, tag, to, comm)
        integer :: count, tag, to, i, message(3)
        HANDLE(MPI_Comm) :: comm
        message(1) = rank
        call MPI_Comm_rank(comm, message(2), e)
        do i = 1, count
            message(3) = i
            call MPI_Send(message, 3, MPI_INTEGER, to, tag, comm, e)
        end do
    end subroutine

    subroutine hear(from, tag, comm)
        integer :: from, tag, message(3)
        HANDLE(MPI_Comm) :: comm
        HANDLE(MPI_Request) :: request
        logical :: done
        call MPI_Irecv(message, 3, MPI_INTEGER, from, tag, comm, request, e)
        do
            call MPI_Test(request, done, MPI_STATUS_IGNORE, e)
            if (done) exit
            call usleep(20)
        end do
    end subroutine

    subroutine serve(loop, comm)
        character(*) :: loop
        HANDLE(MPI_Comm) :: comm
        HANDLE(MPI_Request) :: requests(senders)
        HANDLE(MPI_Message) :: message
        STATUS_OF(status)
        integer, volatile :: got(3), other(3), each(3, senders)
        integer :: taken(senders), served(steps), i, step, source, tag
        logical :: found, one_each

        one_each = loop == 'waitany' .or. loop == 'testany'
        taken = 0
        do i = 1, senders
            call send_backlog(1, go, i, MPI_COMM_WORLD)
            call hear(sources(i, c), sent, comm)
            if (one_each) call MPI_Irecv(each(1, i), 3, MPI_INTEGER, sources(i, c), work, comm, requests(i), e)
        end do
        if (loop == 'persistent') call MPI_Recv_init(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, work, comm, requests(1), e)

        do step = 1, steps
            select case (loop)
            case ('two-tags')
                call MPI_Recv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, work, comm, status, e)
                call MPI_Recv(other, 3, MPI_INTEGER, MPI_ANY_SOURCE, second, comm, MPI_STATUS_IGNORE, e)
            case ('probe-wildcard')
                call MPI_Probe(MPI_ANY_SOURCE, work, comm, status, e)
                call MPI_Recv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, work, comm, status, e)
            case ('probe-directed')
                call MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, found, status, e)
                if (.not. found) error stop 'a probe missed the backlogs'
                source = FIELD(MPI_SOURCE)
                tag = FIELD(MPI_TAG)
                call MPI_Recv(got, 3, MPI_INTEGER, source, tag, comm, status, e)
            case ('matched-probe')
                call MPI_Mprobe(MPI_ANY_SOURCE, work, comm, message, status, e)
                call MPI_Mrecv(got, 3, MPI_INTEGER, message, status, e)
            case ('persistent')
                call MPI_Start(requests(1), e)
                call MPI_Wait(requests(1), status, e)
            case default
                found = loop == 'waitany'
                if (found) call MPI_Waitany(senders, requests, i, status, e)
                do while (.not. found)
                    call MPI_Testany(senders, requests, i, found, status, e)
                end do
                got = each(:, i)
                call MPI_Irecv(each(1, i), 3, MPI_INTEGER, sources(i, c), work, comm, requests(i), e)
            end select
            served(step) = got(1)
            taken(got(1)) = taken(got(1)) + 1
            if (got(2) /= FIELD(MPI_SOURCE) .or. got(3) /= taken(got(1))) error stop 'the wrong message'
        end do
        print '(4a, *(i1))', trim(loop), '/', trim(names(c)), ' ', served

        if (loop == 'persistent') call MPI_Request_free(requests(1), e)
        if (one_each) call MPI_Waitall(senders, requests, MPI_STATUSES_IGNORE, e)
        do i = 1, senders
            do step = taken(i) + merge(2, 1, one_each), steps + 1
                call MPI_Recv(got, 3, MPI_INTEGER, sources(i, c), work, comm, status, e)
                if (got(3) /= step) error stop 'the wrong message'
            end do
        end do
    end subroutine
end program
