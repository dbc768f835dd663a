package simreport

import (
	_ "embed" // for the log
	"fmt"
	"strings"

	"github.com/fairmatch/fairmatch/sim"
)

//go:embed ray-rank255.csv
var rayCSV string

// RayCredit goes wherever the log is shown.
const RayCredit = `The log is Sébastien Boisvert's: Open MPI developers' list, 27 September 2011, "Implementation of MPI_Iprobe".`

// RayCaveat says what the model leaves out.
const RayCaveat = "No constant of the model is fitted to the log, so compare the shapes and not the counts. " +
	"In the log the replies fell too, while in the model the busy rank is as busy under any policy, and they do not."

// RayLog returns what rank 255 logged in 2011 under a policy, in intervals of a
// tenth of a second. Only lowest-rank and round-robin have any.
func RayLog(policy string) []sim.Interval {
	var log []sim.Interval
	for line := range strings.Lines(rayCSV) {
		var (
			seconds     float64
			loops, sent int
			i           sim.Interval
		)
		if row, ok := strings.CutPrefix(line, policy+","); ok {
			if _, err := fmt.Sscanf(row, "%f,%d,%d,%d,%d", &seconds, &loops, &sent, &i.Replies, &i.OwnRequests); err == nil {
				log = append(log, i)
			}
		}
	}
	return log
}

// Series splits intervals into their two counts.
func Series(intervals []sim.Interval) (own, replies []int) {
	for _, i := range intervals {
		own, replies = append(own, i.OwnRequests), append(replies, i.Replies)
	}
	return own, replies
}
