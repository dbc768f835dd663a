package pml

import "sync/atomic"

// A rankLock holds one rank's lock at a time, while a list of requests is gone
// through. They usually belong to one rank, whose lock is then taken once.
type rankLock struct {
	ep *Endpoint
	// ordering is set if completions are to be compared, so that the ranks must share
	// a [clock].
	ordering bool
	lazy     bool // see [Endpoint.lockLazily]
}

func (l *rankLock) hold(ep *Endpoint) {
	if l.ep != ep {
		l.switchTo(ep)
	}
}

func (l *rankLock) switchTo(ep *Endpoint) {
	var counter *atomic.Uint64
	if l.ordering && l.ep != nil {
		counter = l.ep.sharedClock().counter()
	}
	l.release()
	if l.lazy {
		ep.lockLazily()
	} else {
		ep.lock()
	}
	if l.ep = ep; counter != nil {
		ep.sharedClock().join(counter)
	}
}

// sharedClock returns the rank's clock, for other ranks to compare theirs with from now on.
func (ep *Endpoint) sharedClock() *clock {
	if ep.clock.shared == nil {
		ep.listen(+1)
	}
	return &ep.clock
}

func (l *rankLock) release() {
	if l.ep != nil {
		l.ep.unlock()
		l.ep = nil
	}
}
