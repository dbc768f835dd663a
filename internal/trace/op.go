// Package trace writes matching traces: what one receiving rank did, one JSON
// object a line. docs/traces.md defines the format, and package tracefile reads
// it.
package trace

// A Kind is the "op" field of a line.
type Kind uint8

// The kinds of operation.
const (
	Arrive Kind = iota + 1
	Post
	Probe
	Mprobe
	Cancel
	// Collect is written as a cancel that comes too late, with one more field. To a reader
	// that knows only the other five, that is legal and changes nothing.
	Collect
)

func (k Kind) String() string {
	return [...]string{"", "arrive", "post", "probe", "mprobe", "cancel", "collect"}[k]
}

// Any is the wildcard in Op.Source and Op.Tag. It equals match.AnySource and
// match.AnyTag.
const Any = -1

// None in Op.Match is a null answer.
const None = -1

// An Op is one line of a trace.
type Op struct {
	Kind        Kind
	Comm        int   // unused by Cancel and Collect
	Source, Tag int   // likewise
	Size        int   // of an Arrive, in bytes
	ID          int64 // the message of an Arrive; the receive of a Post, Cancel or Collect
	Match       int64 // the receive for an Arrive, and otherwise the message; or None
	Cancelled   bool  // the answer to a Cancel
	// AwaitsCollect is set on a Post whose message the program does not have until a
	// Collect names the receive.
	AwaitsCollect bool
}
