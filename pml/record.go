package pml

import (
	"bufio"
	"fmt"
	"io"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// A recorder writes a rank's trace; see [WithTrace].
type recorder struct {
	out                *bufio.Writer // remembers its first error
	messages, receives int64

	// Whatever the pattern, the message that answers is the oldest with its
	// source and tag. So these queues give its id, and messages need not carry one.
	waiting map[*Comm]map[stream][]int64
}

type stream struct{ source, tag int }

func newRecorder(w io.Writer) *recorder {
	return &recorder{out: bufio.NewWriterSize(w, 64<<10), waiting: map[*Comm]map[stream][]int64{}}
}

func (r *recorder) write(op trace.Op) {
	_, _ = r.out.Write(op.Append(r.out.AvailableBuffer())) // flush reports it
}

// arrive records a message, and the receive that took it, if any.
func (r *recorder) arrive(c *Comm, env match.Envelope, receive *op) {
	r.messages++
	line := trace.Op{Kind: trace.Arrive, Comm: c.number, Source: env.Source, Tag: env.Tag, Size: env.Size, ID: r.messages, Match: trace.None}
	if receive != nil {
		line.Match = receive.traceID
	} else {
		if r.waiting[c] == nil {
			r.waiting[c] = map[stream][]int64{}
		}
		s := stream{env.Source, env.Tag}
		r.waiting[c][s] = append(r.waiting[c][s], line.ID)
	}
	r.write(line)
}

// post records a receive or a blocking matched probe, and returns its id.
func (r *recorder) post(c *Comm, source, tag int, requested bool, env match.Envelope, found bool) int64 {
	r.receives++
	r.answer(trace.Op{Kind: trace.Post, Source: source, Tag: tag, ID: r.receives, AwaitsCollect: requested}, c, env, found)
	return r.receives
}

func (r *recorder) probe(c *Comm, source, tag int, env match.Envelope, found bool) {
	r.answer(trace.Op{Kind: trace.Probe, Source: source, Tag: tag}, c, env, found)
}

func (r *recorder) mprobe(c *Comm, source, tag int, env match.Envelope, found bool) {
	r.answer(trace.Op{Kind: trace.Mprobe, Source: source, Tag: tag}, c, env, found)
}

func (r *recorder) answer(line trace.Op, c *Comm, env match.Envelope, found bool) {
	line.Comm, line.Match = c.number, trace.None
	if found {
		s := stream{env.Source, env.Tag}
		ids := r.waiting[c][s]
		switch line.Match = ids[0]; {
		case line.Kind == trace.Probe:
		case len(ids) == 1:
			delete(r.waiting[c], s)
		default:
			r.waiting[c][s] = ids[1:]
		}
	}
	r.write(line)
}

func (r *recorder) cancel(id int64) {
	r.write(trace.Op{Kind: trace.Cancel, ID: id, Cancelled: true})
}

// collect records that the program has o's message, or will never ask for it.
func (r *recorder) collect(o *op) {
	if !o.comm.ep.closed { // the writer is the caller's again
		r.write(trace.Op{Kind: trace.Collect, ID: o.traceID})
	}
}

func (r *recorder) forget(c *Comm) {
	if r != nil {
		delete(r.waiting, c)
	}
}

func (r *recorder) flush() error {
	if r == nil {
		return nil
	}
	if err := r.out.Flush(); err != nil {
		return fmt.Errorf("write the trace: %w", err)
	}
	return nil
}
