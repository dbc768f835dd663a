package tracefile

import (
	"fmt"

	"github.com/fairmatch/fairmatch/internal/trace"
)

// An indexer gives entries their indexes, and refuses ids that contradict
// earlier lines.
type indexer struct{ comms, messages, receives numbering }

func (x *indexer) index(e *Entry) error {
	e.MatchIndex = trace.None
	if e.Kind == trace.Cancel || e.Kind == trace.Collect {
		if e.Index = x.receives.find(e.ID); e.Index == trace.None {
			return fmt.Errorf("%s of receive %d, which no earlier line posts", e.Kind, e.ID)
		}
		return nil
	}

	if e.CommIndex = x.comms.find(int64(e.Comm)); e.CommIndex == trace.None {
		if e.CommIndex = x.comms.add(int64(e.Comm), e.Line); e.CommIndex == MaxComms {
			return fmt.Errorf("the trace is over the limit of %d communicators", MaxComms)
		}
	}

	own, answers, noun := &x.receives, &x.messages, "receive"
	if e.Kind == trace.Arrive {
		own, answers, noun = answers, own, "message"
	}
	if e.Match != trace.None {
		e.MatchIndex = answers.find(e.Match)
	}
	if e.Kind == trace.Arrive || e.Kind == trace.Post {
		if i := own.find(e.ID); i != trace.None {
			return fmt.Errorf("%s id %d was already used on line %d: each %[1]s needs its own id, across all communicators",
				noun, e.ID, own.lines[i])
		}
		e.Index = own.add(e.ID, e.Line)
	}
	return nil
}

// A numbering maps ids to indexes. Most recorders count upward, and for as long
// as the ids do, they need no map.
type numbering struct {
	first, run int64 // the first run ids are first, first+1, and so on
	rest       map[int64]int32
	lines      []int32 // where each was added, by index
}

func (n *numbering) find(id int64) int {
	if offset := id - n.first; 0 <= offset && offset < n.run {
		return int(offset)
	}
	if i, ok := n.rest[id]; ok {
		return int(i)
	}
	return trace.None
}

func (n *numbering) add(id int64, line int) int {
	i := len(n.lines)
	n.lines = append(n.lines, int32(line))
	switch {
	case i == 0:
		n.first, n.run = id, 1
	case n.rest != nil:
		n.rest[id] = int32(i)
	case id == n.first+n.run:
		n.run++
	default:
		n.rest = map[int64]int32{id: int32(i)}
	}
	return i
}
