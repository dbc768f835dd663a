// Slowpolicy computes for so long that Go would preempt it, with SIGURG.
package main

import (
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

func init() { mpi.Use(slow{}) }

func main() {}
