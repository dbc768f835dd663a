package pml

// A call that does not block gives packets one chance to come in before it says no.
// It drives the transport, if that is a [Poller]. Otherwise it stands back for any
// delivery that wants the lock, which a loop of such calls would hardly ever leave
// free for long enough.

const (
	// knockTries covers the gap between two polls. A mutex would back off for longer.
	knockTries = 50

	// standBackPolls is a microsecond or two, in case the one who knocked is asleep.
	standBackPolls = 4000
)

// poll lets the lock go meanwhile, and reports whether the call should look again.
func (ep *Endpoint) poll() bool {
	if !ep.worthPolling() {
		return false
	}
	ep.unlocked(ep.letIn)
	return true
}

// pollFor is poll for the ranks of some requests, whose locks are not held.
func pollFor(requests []*Request) bool {
	var last *Endpoint
	for _, r := range requests {
		if r != nil && r.ep != last && r.ep.worthPolling() {
			last = r.ep
			last.letIn()
		}
	}
	return last != nil
}

func (ep *Endpoint) worthPolling() bool { return ep.poller != nil || ep.knocking.Load() > 0 }

func (ep *Endpoint) letIn() {
	if ep.poller != nil {
		ep.poller.Poll()
		return
	}
	for range standBackPolls {
		if ep.knocking.Load() == 0 {
			return
		}
	}
}

// knock takes the lock for a delivery that has found it held. The caller lowers
// ep.knocking once it has let go.
func (ep *Endpoint) knock() {
	ep.knocking.Add(1)
	for range knockTries {
		if ep.mu.TryLock() {
			return
		}
	}
	ep.mu.Lock()
}
