package pml

import "sync/atomic"

// A vacancy remembers a tag for which a wildcard probe has found nothing, so that
// a loop can go on polling without the lock, which its senders need. It is changed
// under the lock, and cleared by whatever could change the answer: a message that
// has to wait, a new [ring], or the end of the communicator.
type vacancy struct {
	key atomic.Uint64 // 0, or the tag with its top bit flipped
}

func vacancyKey(tag int) uint64 { return uint64(tag) ^ 1<<63 }

// covers reports whether a probe is sure to find nothing.
func (v *vacancy) covers(source, tag int) bool {
	key := v.key.Load()
	return key != 0 && key == vacancyKey(tag) && source == AnySource
}

// noteVacancy keeps the first tag, or a loop over several would pay for a store each
// time. A ring, a poller and a recorder each need to hear of every probe.
func (c *Comm) noteVacancy(tag int) {
	if ep := c.ep; c.vacancy.key.Load() == 0 && ep.ring == nil && ep.poller == nil && ep.recorder == nil {
		c.vacancy.key.Store(vacancyKey(tag))
	}
}

func (v *vacancy) clear() {
	if v.key.Load() != 0 {
		v.key.Store(0)
	}
}
