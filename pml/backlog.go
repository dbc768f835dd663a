package pml

import "time"

// A server with a backlog never waits, and so would never poll. Other sources' messages
// would lie in the transport, where no policy sees them, while the backlog's source took
// every turn. So a choice among waiting messages polls first, unless one did lately.

const (
	// choicePollGap is a few round trips on loopback.
	choicePollGap = 50 * time.Microsecond
	// A server that chooses this often does not poll for it. No client with one request
	// could keep up, and polling would break up its batches of reads and writes.
	fastChoice = 2 * time.Microsecond
	// mostSkipped bounds the choices between two readings of the clock.
	mostSkipped = 63
)

// A pollPace decides which choices poll.
type pollPace struct {
	readAt, polledAt time.Time
	skipped, toSkip  int
}

func (p *pollPace) due() bool {
	if p.skipped < p.toSkip {
		p.skipped++
		return false
	}
	now := time.Now()
	fast := now.Sub(p.readAt) < time.Duration(p.skipped+1)*fastChoice
	if p.readAt, p.skipped = now, 0; fast {
		p.toSkip = min(2*p.toSkip+1, mostSkipped)
		return false
	}
	if p.toSkip = 0; now.Sub(p.polledAt) < choicePollGap {
		return false
	}
	p.polledAt = now
	return true
}

// pollBeforeChoice is for a receive or probe from source. It may let the lock go meanwhile.
func (c *Comm) pollBeforeChoice(source int) {
	if source == AnySource && c.ep.poller != nil {
		c.pollIfBacklog()
	}
}

func (c *Comm) pollIfBacklog() {
	if c.unusable != nil {
		return
	}
	if waiting, _ := c.engine.Len(); waiting > 0 {
		c.ep.pollIfDue()
	}
}

// pollIfDue needs a poller, and may let the lock go meanwhile.
func (ep *Endpoint) pollIfDue() {
	if ep.pace.due() {
		ep.unlocked(ep.poller.Poll)
	}
}
