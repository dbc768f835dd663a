package tracefile

import (
	"fmt"

	"github.com/fairmatch/fairmatch/internal/trace"
)

// Question says what the operation asked, as a noun: "receive 4 (any source,
// tag 1, comm 0)".
func (e Entry) Question() string {
	switch e.Kind {
	case trace.Arrive:
		return fmt.Sprintf("message %d %s", e.ID, Envelope(e.Comm, e.Source, e.Tag))
	case trace.Post:
		return fmt.Sprintf("receive %d %s", e.ID, Envelope(e.Comm, e.Source, e.Tag))
	case trace.Probe:
		return "probe " + Envelope(e.Comm, e.Source, e.Tag)
	case trace.Mprobe:
		return "matched probe " + Envelope(e.Comm, e.Source, e.Tag)
	default:
		return fmt.Sprint(e.Kind, " of receive ", e.ID)
	}
}

// Envelope describes a message or a receive, in parentheses.
func Envelope(comm, source, tag int) string {
	return fmt.Sprintf("(%s, %s, comm %d)", OrAny("source", source), OrAny("tag", tag), comm)
}

// OrAny gives "tag 7", or "any tag" for the wildcard.
func OrAny(noun string, value int) string {
	if value == trace.Any {
		return "any " + noun
	}
	return fmt.Sprint(noun, " ", value)
}
