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
// Goroutines that wait in pml make the rounds, by polling. When none does, an
// event loop makes them, which sleeps in Go's network poller. Waking it costs
// more than a packet does, so it waits on an outer epoll set, in which the
// sockets are masked while others poll:
//
//	Go's poller -> outer -> sockets   while they are not masked
//	                     -> ticker    while they are
//
// A goroutine may stop polling without a call of Rest. So the ticker wakes the
// event loop, which unmasks the sockets once nobody has polled for a whole tick.
type reactor struct {
	sockets, outer, ticker int
	outerFile              *os.File
	eventLoop              sync.WaitGroup

	round  atomic.Uint32 // changes with every round
	polled atomic.Bool   // since the last tick

	maskMu sync.Mutex
	masked atomic.Bool

	mu        sync.Mutex // held for a round
	byFD      map[int32]*socket
	events    [128]unix.EpollEvent
	postponed time.Time
	stopped   bool
}

// tick bounds how long a packet waits after the last poll. Polling re-arms the
// timer every half tick, and a shorter tick costs it a fifth of its speed.
const tick = time.Millisecond

func startReactor(wanted bool) (*reactor, error) {
	if !wanted {
		return nil, nil
	}
	r := &reactor{byFD: map[int32]*socket{}}
	if err := r.open(); err != nil {
		return nil, fmt.Errorf("set up epoll: %w", err)
	}
	r.eventLoop.Go(r.runEventLoop)
	return r, nil
}

func (r *reactor) open() error {
	var errs [3]error
	r.sockets, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	r.outer, errs[1] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	r.ticker, errs[2] = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	err := cmp.Or(errs[0], errs[1], errs[2],
		watch(r.outer, unix.EPOLL_CTL_ADD, r.sockets, unix.EPOLLIN),
		watch(r.outer, unix.EPOLL_CTL_ADD, r.ticker, unix.EPOLLIN),
		unix.SetNonblock(r.outer, true))
	if err == nil {
		r.outerFile = os.NewFile(uintptr(r.outer), "epoll")
		// This fails if Go's poller has not taken the file.
		if err = r.outerFile.SetDeadline(time.Time{}); err != nil {
			r.closeFiles()
		}
		return err
	}
	for _, fd := range []int{r.sockets, r.outer, r.ticker} {
		_ = unix.Close(fd) // -1 if it was not made
	}
	return err
}

func watch(epoll, op, fd int, events uint32) error {
	return unix.EpollCtl(epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (r *reactor) runEventLoop() {
	outer, _ := r.outerFile.SyscallConn() // it fails only for a nil file
	// Read sleeps between calls, and returns when the file is closed.
	_ = outer.Read(func(uintptr) (done bool) {
		for busy := true; busy; {
			busy = r.loopOnce()
		}
		return false
	})
}

// loopOnce is one round of the event loop. It reports whether another is needed.
func (r *reactor) loopOnce() bool {
	if r.masked.Load() && r.ticked() && !r.polled.Swap(false) {
		r.setMasked(false)
	}
	if !r.masked.Load() {
		r.mu.Lock()
	} else if !r.mu.TryLock() {
		return false // a goroutine is polling, and another tick will come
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
	if r.masked.Load() {
		r.postponeTick()
	} else if served {
		r.setMasked(true)
	}
}

// postponeTick keeps the event loop asleep while a goroutine polls. Awake, it
// would take that goroutine's core, or its peer's. It needs r.mu.
func (r *reactor) postponeTick() {
	if time.Since(r.postponed) < tick/2 {
		return
	}
	r.postponed = time.Now()
	r.maskMu.Lock()
	defer r.maskMu.Unlock()
	if r.masked.Load() {
		_ = unix.TimerfdSettime(r.ticker, 0, everyTick(), nil)
	}
}

func everyTick() *unix.ItimerSpec {
	return &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(tick)), Interval: unix.NsecToTimespec(int64(tick))}
}

func (r *reactor) rest() {
	if r != nil && r.masked.Load() {
		r.setMasked(false)
	}
}

// setMasked ignores errors, since there are none for descriptors that are open.
func (r *reactor) setMasked(masked bool) {
	r.maskMu.Lock()
	defer r.maskMu.Unlock()
	if r.masked.Swap(masked) == masked {
		return
	}
	var alarm unix.ItimerSpec
	if masked {
		_ = watch(r.outer, unix.EPOLL_CTL_MOD, r.sockets, 0)
		alarm = *everyTick()
	} else {
		_ = watch(r.outer, unix.EPOLL_CTL_MOD, r.sockets, unix.EPOLLIN)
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
	r.setMasked(false) // for good, since only a poll masks the sockets
	r.closeFiles()
	r.eventLoop.Wait()
}

func (r *reactor) closeFiles() {
	_ = r.outerFile.Close() // which waits for the event loop to stop reading it
	_ = unix.Close(r.ticker)
	_ = unix.Close(r.sockets)
}
