package park

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// Spinning is counted in polls of about 10 ns. One that makes a system call counts as several.
const (
	// SystemCall is the cost of such a poll.
	SystemCall = 32

	// fullSpin covers a round trip between two cores, many times over.
	fullSpin = 1024
	// leastSpin lets a loop go round a few requests, and costs a tenth of a context switch.
	leastSpin = 8
	mostSpin  = 4 * fullSpin

	// A yield that took longer than this ran something else.
	lonelyYield = 4 * time.Microsecond
	// What ran then may be computing rather than polling, and keep the core for a whole time
	// slice at each yield. So such a yield earns a poll for each of these that it lasted.
	earnsPoll = 2 * time.Microsecond

	// Goroutines can be counted, so the length of one's turn is known, and earns more: a poll for
	// each of these. A loop that only polls then takes a tenth of the thread, and one that works up to a third.
	earnsPollOfTurn = 250 * time.Nanosecond
	mostOfTurn      = 64 * fullSpin
	// Once a turn is worth this many, every yield is timed, to see when that ends.
	longTurn = 4 * leastSpin

	mostWanted = 8

	// yieldsPerCensus spreads the cost of counting goroutines, which takes the scheduler's lock.
	yieldsPerCensus = 16
)

// A yielder gives the core to whatever else wants it, a goroutine or a process, and learns
// from that how long to spin before the next time. It is safe for goroutines.
type yielder struct {
	saved     atomic.Int32 // fullSpin, less the polls between two yields
	untilNew  atomic.Int32 // yields, until the next census
	naps      napper
	wanted    atomic.Int32 // goes up if a yield ran something else, and down if not
	demand    atomic.Int32
	rivals    atomic.Int32 // goroutines that waited for a thread, at the last census
	earned    atomic.Int32 // polls before the core is offered again, while they do
	longTurns atomic.Bool
	vain      atomic.Int64                      // see vainYields
	backAt    atomic.Int64                      // when the last timed turn of theirs ended
	samples   atomic.Pointer[[3]metrics.Sample] // kept, since reading them makes them escape
}

// A demand is how much the process's goroutines want of its GOMAXPROCS threads.
type demand = int32

const (
	spareThread demand = iota
	allThreads
	onlyThread  // all, and that is one
	moreThreads // some wait for one
)

// gap returns the polls between two yields.
func (y *yielder) gap() int32 { return fullSpin - y.saved.Load() }

func (y *yielder) setGap(polls int32) { y.saved.Store(fullSpin - polls) }

// crowded reports whether others have wanted the core at most yields lately. The runtime's own
// threads do now and then.
func (y *yielder) crowded() bool { return y.wanted.Load() > mostWanted/2 }

// census returns the demand, and whether it was measured just now.
func (y *yielder) census() (d demand, fresh bool) {
	if y.untilNew.Add(-1) > 0 {
		return y.demand.Load(), false
	}
	y.untilNew.Store(yieldsPerCensus)
	s := y.samples.Swap(nil)
	if s == nil {
		s = &[...]metrics.Sample{
			{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/gomaxprocs:threads"},
		}
	}
	metrics.Read(s[:])
	running, runnable, threads := s[0].Value.Uint64(), s[1].Value.Uint64(), s[2].Value.Uint64()
	switch y.rivals.Store(int32(runnable)); {
	case running+runnable > threads+min(threads-1, 1): // a thread that is on its way to a goroutine counts as running
		d = moreThreads
	case threads == 1:
		d = onlyThread
	case running >= threads:
		d = allThreads
	}
	y.samples.Store(s)
	y.demand.Store(d)
	return d, true
}

// yield gives way once. Gosched wakes a spare thread if there is one, which costs more than
// a message does. If there is none, it is also what lets timers fire. A thread that it has just
// woken looks like none, so the next census must not come straight after a needless one.
func (y *yielder) yield(d demand, fresh bool) {
	if d == moreThreads {
		y.yieldThread(fresh)
	} else if y.offerCore(d); d == onlyThread || d == allThreads && (fresh || y.rivals.Load() > 0) {
		runtime.Gosched()
	}
}

func (y *yielder) offerCore(d demand) {
	began := time.Since(epoch)
	napped := y.naps.nap(began, y.gap())
	if !napped {
		yieldCore()
	}
	ended := time.Since(epoch)
	y.naps.note(napped, ended-began, ended)
	if y.learn(d, napped, ended-began); ended-began > lonelyYield {
		y.vain.Add(1)
	}
}

// yieldThread is for when goroutines wait. What other processes have earned then puts off only
// the next offer of the core, and not the goroutines' turns.
func (y *yielder) yieldThread(fresh bool) {
	if !fresh && !y.longTurns.Load() {
		runtime.Gosched()
		return
	}
	polls, stopped := y.gap(), time.Since(epoch)
	began := stopped
	if fresh && y.earned.Add(-yieldsPerCensus*leastSpin) <= 0 {
		y.offerCore(moreThreads)
		y.earned.Store(y.gap())
		began = time.Since(epoch)
	}
	runtime.Gosched()
	now := time.Since(epoch)
	ran := stopped - time.Duration(y.backAt.Swap(int64(now)))
	y.learnFromTurn((now-began)/time.Duration(max(y.rivals.Load(), 1)), ran/time.Duration(polls))
}

// learnFromTurn keeps a goroutine that computes from having a whole turn for each few polls of
// this one. Those last half a turn at most, so loops that only wait for each other soon yield often again.
func (y *yielder) learnFromTurn(turn, poll time.Duration) {
	y.longTurns.Store(turn >= longTurn*earnsPollOfTurn)
	y.setGap(int32(min(max(turn/max(2*poll, earnsPollOfTurn), leastSpin), mostOfTurn)))
}

// learn sets the gap from how long a yield of the core took.
func (y *yielder) learn(d demand, napped bool, took time.Duration) {
	switch {
	case napped:
		y.setGap(napSpin)
	case took > lonelyYield || d == moreThreads:
		y.wanted.Store(min(y.wanted.Load()+1, mostWanted))
		if took < timeSlice {
			took = 0 // the others poll too, and more polls each would only make every turn longer
		}
		y.setGap(int32(min(max(took/earnsPoll, leastSpin), mostSpin)))
	default:
		y.wanted.Store(max(y.wanted.Load()-1, 0))
		y.setGap(min(2*y.gap(), fullSpin))
	}
}

// epoch lets the clock be read with time.Since, at half the cost of time.Now.
var epoch = time.Now()
