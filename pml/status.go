package pml

import "github.com/fairmatch/fairmatch/match"

// A Status describes a message. That of a send, of a request that is inactive
// or cancelled, and of a call that failed before it matched, is empty:
// {AnySource, AnyTag, 0}.
type Status struct {
	Source, Tag int
	// Count is the bytes that a receive stored, or the full size of the message
	// that a probe found.
	Count int
}

func emptyStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }

func nullStatus() Status { return Status{Source: ProcNull, Tag: AnyTag} }

func statusOf(env match.Envelope, count int) Status {
	return Status{Source: env.Source, Tag: env.Tag, Count: count}
}
