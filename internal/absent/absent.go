// Package absent names the ranks that did not turn up for a job, in the same
// words whichever way the ranks were to meet.
package absent

import (
	"fmt"
	"strconv"
	"strings"
)

// maxRuns keeps the error to a line or two in a job of any size.
const maxRuns = 32

// Error says that ranks, which are in order, did not join a job of size ranks.
func Error(ranks []int, size int) error {
	if len(ranks) == 1 {
		return fmt.Errorf("rank %d of %d did not turn up", ranks[0], size)
	}
	return fmt.Errorf("ranks %s of %d did not turn up", list(ranks), size)
}

// list writes ranks as "1, 2, 5-9".
func list(ranks []int) string {
	var runs []string
	for len(ranks) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		run := strconv.Itoa(ranks[0])
		if n > 4 {
			run += "-" + strconv.Itoa(ranks[n-1])
		} else {
			n = 1
		}
		runs, ranks = append(runs, run), ranks[n:]
	}
	if len(ranks) > 0 {
		runs = append(runs, fmt.Sprintf("and %d more", len(ranks)))
	}
	return strings.Join(runs, ", ")
}
