package jobaudit

import (
	"fmt"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
)

// causes are what the starvations of a job come from.
type causes struct {
	matching, waitany bool
	// turns is the most that round-robin may pass a message over, on any
	// communicator where matching starved one. pastTurns is set if it was more.
	turns     int
	pastTurns bool
}

func (c *causes) note(b Bypass, senders int) {
	if b.Waitany {
		c.waitany = true
		return
	}
	c.matching, c.turns, c.pastTurns = true, max(c.turns, senders-1), c.pastTurns || b.Count >= senders
}

const (
	roundRobin = "round-robin"
	promise    = "passes a message over at most once for each other sender"
)

var whyUnfair = map[string]string{
	"lowest-rank":   " This policy always takes the lowest waiting rank.",
	"shared-cursor": " This policy has one cursor for all tags and probes, which can skip a sender for ever.",
	"age-ordered":   " This policy makes a message wait for all older ones, however many one sender has.",
	"weighted":      " This policy serves a sender for a whole quantum while the others wait.",
}

func (t *tally) advise() {
	r, c := &t.report, t.causes
	say := func(format string, args ...any) { r.Advice = append(r.Advice, fmt.Sprintf(format, args...)) }
	native := r.Policy == rankfile.Native
	switch {
	case !c.matching:
	case native:
		say(`Run the program under "fairmatch mpi" with its default policy, round-robin, which %s.`, promise)
	case r.Policy != roundRobin:
		say("Use --policy round-robin, which %s.%s", promise, whyUnfair[r.Policy])
	case c.pastTurns:
		say("round-robin %s, so this is a fault in fairmatch: report it, with the folder of a run under --trace.", promise)
	default:
		say("round-robin %s, which here allows %d: raise --max-bypass to that.", promise, c.turns)
	}
	if c.waitany && native {
		say(`The library's MPI_Waitany and MPI_Testany favour the start of the array. ` +
			`Under "fairmatch mpi --policy round-robin" they serve every request in turn.`)
	}
	if c.waitany {
		say("In the program, MPI_Waitsome or MPI_Testsome would return every completed request at once.")
	}
	if r.UnaskedTotal > 0 {
		say("No policy helps a message that nothing asks for. If it should have been received, " +
			"compare its tag and communicator with those of the receives.")
	}
	if r.unfinished() && r.StarvationsTotal == 0 && !native {
		say("If the job hung, look for a deadlock in the ranks' stacks, since no sender had starved.")
	}
	if r.Illegal > 0 {
		say("An illegal answer is a fault in fairmatch or in the MPI library: report it, with that rank's trace.")
	}
}
