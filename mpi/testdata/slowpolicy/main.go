// Slowpolicy computes for so long that Go would preempt it, with SIGURG. If $FAULT
// is set, it is quick, and panics or chooses a source that has no message.
package main

import (
	"os"
	"time"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/mpi"
	"github.com/fairmatch/fairmatch/policies"
)

type slow struct{}

func (slow) NewScheduler() match.Scheduler {
	start := time.Now()
	for time.Since(start) < 200*time.Millisecond {
	}
	return policies.RoundRobin().NewScheduler()
}

type faulty string

func (f faulty) NewScheduler() match.Scheduler { return f }
func (f faulty) Open(int) match.Chooser        { return f }
func (faulty) Add(match.Candidate)             {}
func (faulty) Replace(_, _ match.Candidate)    {}
func (faulty) Remove(match.Candidate)          {}

func (f faulty) Choose() int {
	if f == "panic" {
		panic("no idea")
	}
	return 99
}

func init() {
	if fault := os.Getenv("FAULT"); fault != "" {
		mpi.Use(faulty(fault))
	} else {
		mpi.Use(slow{})
	}
}

func main() {}
