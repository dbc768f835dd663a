package pml

// The receiver's side of the [ring].

// drain matches the messages in the ring.
func (ep *Endpoint) drain() {
	if ep.ring != nil {
		ep.drainRing()
	}
}

// attend is drain for a goroutine that does not hold the lock.
func (ep *Endpoint) attend() {
	ep.mu.Lock()
	defer ep.unlock()
	ep.drain()
}

func (ep *Endpoint) drainRing() { ep.drainFor(nil) }

// drainFor stops once it has woken w, if that is not nil. The next slot's line is
// with the sender, and the answer would wait for it.
//
// Matching a message never raises the count of those awaited, so this is not
// entered again from within.
func (ep *Endpoint) drainFor(w *waiter) {
	r := ep.ring
	// One lap takes in all that had arrived, and a busy sender cannot keep the
	// caller here for ever.
	for end := r.head + ringSlots; r.head < end && !ep.closed; {
		s := &r.slots[r.head%ringSlots]
		if s.filled.Load() <= r.head {
			return
		}
		r.head++
		if p := ep.peer(int(s.source)); !p.gone {
			_ = ep.admit(p, s.header, s.payload[:s.size]) // a local rank keeps to the protocol
		}
		if r.head%freeEvery == 0 {
			r.freed.Store(r.head)
		}
		if w != nil && w.Woken() {
			return
		}
	}
}

// await counts those that a delivery must wake. When the count rises, whatever
// slipped into the ring before senders could see that is matched here.
func (ep *Endpoint) await(change int) {
	ep.awaited += change
	if ep.ring != nil {
		if ep.updateRing(); change > 0 {
			ep.drainRing()
		}
	}
}

func (ep *Endpoint) updateRing() {
	if unattended := ep.awaited > 0; ep.ring.unattended.Load() != unattended {
		ep.ring.unattended.Store(unattended)
	}
}

// barIfShort keeps p out of the ring while it waits for a loan of envelopes.
func (ep *Endpoint) barIfShort(p *peer) {
	if ep.ring != nil {
		word, bit := &ep.ring.barred[p.rank/64], uint64(1)<<(p.rank%64)
		if old := word.Load(); (old&bit != 0) != p.account[envelopes].short {
			word.Store(old ^ bit)
		}
	}
}

// considerRing is called when a wait has ended while spinning.
func (ep *Endpoint) considerRing() {
	if ep.ring != nil || ep.local == nil || ep.limits.ReserveEnvelopes < 2*ringSlots {
		return
	}
	if ep.waits++; ep.waits == ringAfter {
		ep.ring = newRing(ep.size)
		for p := range ep.peers.Values() {
			ep.barIfShort(p)
		}
		for _, c := range ep.allComms() {
			c.vacancy.clear()
		}
		ep.updateRing()
		ep.local.ring.Store(ep.ring)
	}
}

// catchUp takes in what is in the ring, before a receive is posted. If nothing waits,
// a directed receive gets the same message either way. If the rank's posted receives
// are all like it, they also complete in the same order. Then, unless a blocked probe
// should see the message first, it leaves the ring's cache lines to the sender.
//
// To the policy and the figures, such a receive was posted before its message came.
// A call that blocks would gain nothing by that, since it looks in the ring anyway,
// so it drains first.
func (c *Comm) catchUp(source, tag int) {
	if c.ep.ring != nil {
		c.catchUpWithRing(source, tag)
	}
}

func (c *Comm) catchUpWithRing(source, tag int) {
	r, asked := c.ep.ring, pattern{int32(source), int32(tag)}
	waiting, posted := c.engine.Len()
	if posted == 0 && len(c.ep.comms) == 0 {
		r.alike, r.pattern = true, asked
	} else if asked != r.pattern || len(c.ep.comms) > 0 {
		r.alike = false
	}
	if source == AnySource || waiting > 0 || !r.alike || c.probing() {
		c.ep.drainRing()
	}
}

// A pattern is what a receive asks for.
type pattern struct{ source, tag int32 }
