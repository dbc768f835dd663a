package match_test

import "github.com/fairmatch/fairmatch/match"

// An event is a call from an engine to its policy.
type event struct {
	Call        string
	Tag         int
	Taken, Next match.Candidate
}

// A spy records what one engine tells a policy.
type spy struct {
	match.Scheduler
	told []event
	lie  *int // if set, Choose returns it
}

func newSpy(p match.Policy) *spy { return &spy{Scheduler: p.NewScheduler()} }

func (s *spy) NewScheduler() match.Scheduler { return s }

func (s *spy) Open(tag int) match.Chooser {
	s.told = append(s.told, event{Call: "Open", Tag: tag})
	return &spyChooser{spy: s, tag: tag, chooser: s.Scheduler.Open(tag)}
}

type spyChooser struct {
	spy        *spy
	tag        int
	chooser    match.Chooser // nil after its last Remove, so that a later call panics
	candidates int
}

func (c *spyChooser) note(call string, taken, next match.Candidate) {
	c.spy.told = append(c.spy.told, event{call, c.tag, taken, next})
}

func (c *spyChooser) Add(m match.Candidate) {
	c.note("Add", match.Candidate{}, m)
	c.chooser.Add(m)
	c.candidates++
}

func (c *spyChooser) Replace(taken, next match.Candidate) {
	c.note("Replace", taken, next)
	c.chooser.Replace(taken, next)
}

func (c *spyChooser) Remove(taken match.Candidate) {
	c.note("Remove", taken, match.Candidate{})
	c.chooser.Remove(taken)
	if c.candidates--; c.candidates == 0 {
		c.chooser = nil
	}
}

func (c *spyChooser) Choose() int {
	if c.spy.lie != nil {
		return *c.spy.lie
	}
	c.note("Choose", match.Candidate{}, match.Candidate{})
	return c.chooser.Choose()
}
