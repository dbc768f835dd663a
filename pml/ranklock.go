package pml

// A rankLock holds one rank's lock at a time, while a list of requests is gone
// through. They usually belong to one rank, whose lock is then taken once.
type rankLock struct{ ep *Endpoint }

func (l *rankLock) hold(ep *Endpoint) {
	if l.ep != ep {
		l.switchTo(ep)
	}
}

func (l *rankLock) switchTo(ep *Endpoint) {
	l.release()
	l.ep = ep
	ep.mu.Lock()
	ep.drain()
}

func (l *rankLock) release() {
	if l.ep != nil {
		l.ep.unlock()
		l.ep = nil
	}
}
