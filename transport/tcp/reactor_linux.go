package tcp

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A reactor serves all of a rank's sockets in turn, from an epoll set of its own.
// Each round gives one turn to every socket that is ready. A nil reactor leaves
// all connections to streams.
//
// Rounds are made by goroutines that wait in pml, and otherwise by a caretaker
// that sleeps in Go's network poller. That poller wakes a thread for each packet,
// which costs more than the packet does. So it sees the sockets only through a
// gate, which is shut while others are polling:
//
//	Go's poller -> gate -> sockets   while the gate is open
//	                    -> ticker    while it is shut
//
// Pollers leave without notice. The ticker makes the caretaker look in, and it
// opens the gate when nobody has polled for a whole tick.
type reactor struct {
	sockets, gate, ticker int
	gateFile              *os.File
	caretaker             sync.WaitGroup

	round  atomic.Uint32 // changes with every round
	polled atomic.Bool   // since the last tick

	gateMu sync.Mutex
	shut   atomic.Bool

	mu        sync.Mutex // held for a round
	byFD      map[int32]*socket
	events    [128]unix.EpollEvent
	postponed time.Time
	stopped   bool
}

// tick bounds how long a packet waits after the last poller has left. Pollers put it
// off twice in each, and a shorter one costs them a fifth of their speed.
const tick = time.Millisecond

func startReactor(wanted bool) (*reactor, error) {
	if !wanted {
		return nil, nil
	}
	r := &reactor{byFD: map[int32]*socket{}}
	if err := r.open(); err != nil {
		return nil, fmt.Errorf("set up epoll: %w", err)
	}
	r.caretaker.Go(r.takeCare)
	return r, nil
}

func (r *reactor) open() error {
	var errs [3]error
	r.sockets, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	r.gate, errs[1] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	r.ticker, errs[2] = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	err := cmp.Or(errs[0], errs[1], errs[2],
		watch(r.gate, unix.EPOLL_CTL_ADD, r.sockets, unix.EPOLLIN),
		watch(r.gate, unix.EPOLL_CTL_ADD, r.ticker, unix.EPOLLIN),
		unix.SetNonblock(r.gate, true))
	if err == nil {
		r.gateFile = os.NewFile(uintptr(r.gate), "epoll")
		// This fails if Go's poller has not taken the file.
		if err = r.gateFile.SetDeadline(time.Time{}); err != nil {
			r.closeFiles()
		}
		return err
	}
	for _, fd := range []int{r.sockets, r.gate, r.ticker} {
		_ = unix.Close(fd) // -1 if it was not made
	}
	return err
}

func watch(epoll, op, fd int, events uint32) error {
	return unix.EpollCtl(epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (r *reactor) takeCare() {
	gate, _ := r.gateFile.SyscallConn() // it fails only for a nil file
	// Read sleeps between calls, and returns when the file is closed.
	_ = gate.Read(func(uintptr) (done bool) {
		for busy := true; busy; {
			busy = r.lookIn()
		}
		return false
	})
}

// lookIn is a round of the caretaker's. It reports whether another is needed.
func (r *reactor) lookIn() bool {
	if r.shut.Load() && r.ticked() && !r.polled.Swap(false) {
		r.setGate(false)
	}
	if !r.shut.Load() {
		r.mu.Lock()
	} else if !r.mu.TryLock() {
		return false // a poller is at work, and another tick will come
	}
	defer r.mu.Unlock()
	return r.serve()
}

func (r *reactor) ticked() bool {
	var count [8]byte
	n, _ := unix.Read(r.ticker, count[:])
	return n > 0
}

// serve makes a round, and reports whether any socket was ready. It needs r.mu.
func (r *reactor) serve() bool {
	if r.stopped {
		return false
	}
	n := r.ready(r.events[:])
	// The system moves each socket that it reports to the back of its list.
	for _, event := range r.events[:n] {
		r.byFD[event.Fd].serve(event.Events)
	}
	r.round.Add(1)
	return n > 0
}

// ready fills events with the sockets that need a turn, and returns their number.
func (r *reactor) ready(events []unix.EpollEvent) int {
	// With a timeout of 0 it neither blocks nor is interrupted, so the scheduler need
	// not know.
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(r.sockets),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

func (r *reactor) poll() {
	if r == nil || !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	r.polled.Store(true)
	served := r.serve()
	if r.shut.Load() {
		r.postponeTick()
	} else if served {
		r.setGate(true)
	}
}

// postponeTick spares the caretaker from looking in while a poller is at work. It
// would take that poller's core, or its peer's. It needs r.mu.
func (r *reactor) postponeTick() {
	if time.Since(r.postponed) < tick/2 {
		return
	}
	r.postponed = time.Now()
	r.gateMu.Lock()
	defer r.gateMu.Unlock()
	if r.shut.Load() {
		_ = unix.TimerfdSettime(r.ticker, 0, everyTick(), nil)
	}
}

func everyTick() *unix.ItimerSpec {
	return &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(tick)), Interval: unix.NsecToTimespec(int64(tick))}
}

func (r *reactor) rest() {
	if r != nil && r.shut.Load() {
		r.setGate(false)
	}
}

// setGate ignores errors, since there are none for descriptors that are open.
func (r *reactor) setGate(shut bool) {
	r.gateMu.Lock()
	defer r.gateMu.Unlock()
	if r.shut.Swap(shut) == shut {
		return
	}
	var alarm unix.ItimerSpec
	if shut {
		_ = watch(r.gate, unix.EPOLL_CTL_MOD, r.sockets, 0)
		alarm = *everyTick()
	} else {
		_ = watch(r.gate, unix.EPOLL_CTL_MOD, r.sockets, unix.EPOLLIN)
		// Go's poller is sure to hear only of what becomes ready from now on.
		if r.ready(make([]unix.EpollEvent, 1)) > 0 {
			alarm.Value.Nsec = 1
		}
	}
	_ = unix.TimerfdSettime(r.ticker, 0, &alarm, nil)
}

// stop is called once every socket has stopped.
func (r *reactor) stop() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.setGate(false) // for good, since only a round shuts it
	r.closeFiles()
	r.caretaker.Wait()
}

func (r *reactor) closeFiles() {
	_ = r.gateFile.Close() // which waits for the caretaker to let go of it
	_ = unix.Close(r.ticker)
	_ = unix.Close(r.sockets)
}
