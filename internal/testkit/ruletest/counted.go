package ruletest

import (
	"sync/atomic"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// counted is round-robin, with a count of the calls to its choosers. It is its
// own scheduler and chooser.
type counted struct {
	calls     *atomic.Int64
	scheduler match.Scheduler
	chooser   match.Chooser
}

func (p counted) NewScheduler() match.Scheduler {
	return counted{calls: p.calls, scheduler: policies.RoundRobin().NewScheduler()}
}

func (p counted) Open(tag int) match.Chooser {
	return counted{calls: p.calls, chooser: p.scheduler.Open(tag)}
}

func (p counted) Add(c match.Candidate)               { p.count().Add(c) }
func (p counted) Replace(taken, next match.Candidate) { p.count().Replace(taken, next) }
func (p counted) Remove(taken match.Candidate)        { p.count().Remove(taken) }
func (p counted) Choose() int                         { return p.count().Choose() }

func (p counted) count() match.Chooser {
	p.calls.Add(1)
	return p.chooser
}
