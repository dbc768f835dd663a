package main

import (
	"regexp"
	"time"

	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
)

const clockTag = 3

// runJob times the exchanges between two processes, of which this is one.
func runJob(wanted *regexp.Regexp) {
	job := must(launch.Join(ctx))
	c := job.Comm()
	if c.Size() != 2 {
		panic(`the job suite needs two ranks: start it with "fairmatch run -n 2"`)
	}
	for _, x := range exchanges {
		if !wanted.MatchString(x.name) {
			continue
		}
		run := repeat(x.step(c))
		ns := perOperation(x.ops, func(steps int) time.Duration {
			// Both ranks go by rank 0's clock, so that they take the same steps.
			spent := []time.Duration{timed(run, steps)}
			if c.Rank() == 0 {
				check(c.Send(ctx, 1, clockTag, pml.Bytes(spent)))
			} else {
				must(c.Recv(ctx, 0, clockTag, pml.Bytes(spent)))
			}
			return spent[0]
		})
		if c.Rank() == 0 {
			report(Key{Name: x.name}, ns)
		}
	}
	check(job.Close())
}
