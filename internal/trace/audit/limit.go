package audit

import (
	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/internal/trace"
)

// A Limit is how often a message may be passed over before its source counts as
// starved. The zero Limit is the default, which depends on the communicator.
type Limit struct {
	Fixed     bool
	MaxBypass int // if Fixed
}

// For returns the limit on a communicator with this many senders.
func (l Limit) For(senders int) int {
	if l.Fixed {
		return l.MaxBypass
	}
	return trace.BypassesPerSender * senders
}

// String completes "passed over more than".
func (l Limit) String() string {
	if l.Fixed {
		return prose.Count(l.MaxBypass, "time")
	}
	return prose.Count(trace.BypassesPerSender, "time") + " per sender on its communicator"
}
