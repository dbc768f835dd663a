package transporttest

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fairmatch/fairmatch/internal/testkit/family"
	"github.com/fairmatch/fairmatch/pml"
)

const (
	// patience is how long a job may go without any call beginning or ending.
	patience = 30 * time.Second
	// glance is how often a wait looks at its condition.
	glance = time.Millisecond
)

// A job is the transports under test, and the record of what they have done.
//
// Scripts run on goroutines that end at the first failure, as after t.Fatal.
// Whatever calls the transport runs on one, so a call that hangs is reported.
type job struct {
	goroutines *family.Family

	mu    sync.Mutex // guards what follows, and the ranks' state
	ranks []*rank
	clock int            // counts events
	doing map[string]int // calls and waits in progress
	err   error
}

// fail records a broken promise. The lock must be held.
func (j *job) fail(format string, args ...any) {
	if j.err == nil {
		j.err = fmt.Errorf(format, args...)
	}
}

// stop records a broken promise, and ends the calling script.
func (j *job) stop(format string, args ...any) {
	j.locked(func() { j.fail(format, args...) })
	runtime.Goexit()
}

func (j *job) failure() (err error) {
	j.locked(func() { err = j.err })
	return err
}

func (j *job) locked(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f()
}

func (j *job) tick() int {
	j.clock++
	return j.clock
}

// run returns when script has ended or hung.
func (j *job) run(script func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		j.goroutines.Join()
		script()
	}()
	seen, since := -1, time.Now()
	for hung := false; !hung; {
		select {
		case <-ended:
			return
		case <-time.After(patience / 100):
		}
		j.locked(func() {
			if j.clock != seen {
				seen, since = j.clock, time.Now()
			} else if hung = time.Since(since) > patience; hung {
				j.fail("after %v, %s", patience, j.unfinished())
			}
		})
	}
}

// during names what the caller is doing until the result is called.
func (j *job) during(format string, args ...any) (end func()) {
	what := fmt.Sprintf(format, args...)
	count := func(change int) {
		j.locked(func() {
			if j.doing == nil {
				j.doing = map[string]int{}
			}
			j.doing[what] += change
			j.tick()
		})
	}
	count(+1)
	return func() { count(-1) }
}

func (j *job) unfinished() string {
	var all []string
	for what, n := range j.doing {
		if n > 0 {
			all = append(all, what)
		}
	}
	slices.Sort(all)
	return strings.Join(all, "; and ")
}

// await returns once done, which runs under the lock, reports true.
func (j *job) await(done func() bool, format string, args ...any) {
	defer j.during(format, args...)()
	for {
		var over, failed bool
		j.locked(func() { over, failed = done(), j.err != nil })
		if failed {
			runtime.Goexit()
		}
		if over {
			return
		}
		time.Sleep(glance)
	}
}

// together runs n scripts at once.
func (j *job) together(n int, script func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { script(i) })
	}
	running.Wait()
}

func (j *job) open(newJob func(n int) ([]pml.Transport, error), n int) {
	defer j.during("the job has not been made")()
	transports, err := newJob(n)
	if err != nil {
		j.stop("make a job of %d: %w", n, err)
	}
	j.locked(func() {
		for i, t := range transports {
			if t != nil {
				j.ranks = append(j.ranks, &rank{job: j, id: i, transport: t, from: make([]link, n), heardLeft: make([]bool, n)})
			}
		}
	})
	if len(j.ranks) != n || len(transports) != n {
		j.stop("a job of %d has %d transports", n, len(j.ranks))
	}
	for i, t := range transports {
		if t.Rank() != i || t.Size() != n {
			j.stop("transport %d of %d says that it is rank %d of %d", i, n, t.Rank(), t.Size())
		}
	}
}

func (j *job) start(rank int) {
	defer j.during("Start of rank %d has not returned", rank)()
	r := j.ranks[rank]
	if err := r.transport.Start(r); err != nil {
		j.stop("Start of rank %d: %w", rank, err)
	}
}

func (j *job) startAll() {
	for rank := range j.ranks {
		j.start(rank)
	}
}

// send sends a packet, and ends the script if the job has failed.
func (j *job) send(src, dst, size int) {
	if j.trySend(src, dst, size); j.failure() != nil {
		runtime.Goexit()
	}
}

// trySend sends a packet, spoils its buffer, and reports whether it was
// accepted. A Receiver may call it.
func (j *job) trySend(src, dst, size int) bool {
	defer j.during("Send from rank %d to rank %d has not returned", src, dst)()
	from, to := j.ranks[src], j.ranks[dst]
	p := &packet{src: src, dst: dst, size: size}
	j.locked(func() {
		l := &to.from[src]
		p.number, p.began = len(l.packets), j.tick()
		l.packets = append(l.packets, p)
	})
	payload := bytes.Clone(p.payload())
	err := from.transport.Send(dst, p.header(), payload)
	changed := !bytes.Equal(payload, p.payload())
	clear(payload)

	j.mu.Lock()
	defer j.mu.Unlock()
	p.returned = j.tick()
	switch {
	case changed:
		j.fail("Send changed the payload of %v", p)
	case err == nil || from.closing || to.refuses(src):
	case !to.closing:
		j.fail("Send of %v failed, though neither had left: %w", p, err)
	case from.toldOfClose(dst) && !errors.Is(err, pml.ErrClosed):
		j.fail("Send to rank %d, which has closed, gave an error that does not wrap ErrClosed: %w", dst, err)
	}
	return err == nil
}

// awaitLink returns once all that src has sent to dst has been delivered.
func (j *job) awaitLink(src, dst int) {
	l := &j.ranks[dst].from[src]
	j.await(func() bool { return l.missing() == nil }, "a packet from rank %d to rank %d has not been delivered", src, dst)
}

func (j *job) awaitAll() {
	j.eachLink(j.awaitLink)
}

func (j *job) eachLink(f func(src, dst int)) {
	for src := range j.ranks {
		for dst := range j.ranks {
			if src != dst {
				f(src, dst)
			}
		}
	}
}

func (j *job) awaitLeft(rank, peer int) {
	j.await(func() bool { return j.ranks[rank].heardLeft[peer] }, "Left has not told rank %d that rank %d has closed", rank, peer)
}

func (j *job) close(rank int) {
	r := j.ranks[rank]
	var again bool
	j.locked(func() { again, r.closing = r.closing, true })
	if again {
		return
	}
	defer j.during("Close of rank %d has not returned", rank)()
	_ = r.transport.Close() // it may report peers that closed at the same time
	j.locked(func() { r.closed = true })
}

func (j *job) closeAll() {
	var n int
	j.locked(func() { n = len(j.ranks) })
	j.together(n, j.close)
}
