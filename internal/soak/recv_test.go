package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/pml"
)

// A receiver takes all that comes to one rank on one communicator.
//
// Flow control may hold any one message back until others have been received. So
// a receiver waits without limit only for anything, and the round cannot deadlock.
type receiver struct {
	worker
	due        ledger
	bufs       [window][]byte // each has room for any message that is due
	persistent *pml.Request   // for anything, into bufs[0]
}

func newReceiver(w worker, streams []stream) *receiver {
	r, largest := &receiver{worker: w}, 0
	for _, s := range streams {
		r.due = append(r.due, slices.Clone(s))
		for _, m := range s {
			largest = max(largest, len(m.data))
		}
	}
	for i := range r.bufs {
		r.bufs[i] = make([]byte, largest)
	}
	return r
}

func (r *receiver) run(ctx context.Context) (err error) {
	if r.persistent, err = r.comm.RecvInit(pml.AnySource, pml.AnyTag, r.bufs[0]); err != nil {
		return err
	}
	defer r.persistent.Free()
	err = r.work(ctx, r.due.open, []way{
		{"Recv", r.asking(r.recv)},
		{"Probe", r.asking(r.probe)},
		{"Mprobe", r.asking(r.mprobe)},
		{"Iprobe", r.iprobe},
		{"Improbe", r.improbe},
		{"Irecvs", r.recvSeveral},
		{"RecvInit", r.recvPersistently},
	})
	if err != nil {
		return err
	}
	return r.comm.Barrier(ctx) // while other ranks are still busy
}

// pattern returns one that fits a message that is due soon, or else anything.
func (r *receiver) pattern() pattern {
	p, source := anything, r.IntN(len(r.due))
	if due := r.due[source]; len(due) > 0 {
		if r.IntN(2) == 0 {
			p.source = source
		}
		if r.IntN(2) == 0 {
			p.tag = due[r.IntN(min(len(due), window))].tag
		}
	}
	return p
}

// asking gives a blocking call a pattern, and little time unless it is anything.
func (r *receiver) asking(call func(context.Context, pattern) error) func(context.Context) error {
	return func(ctx context.Context) error {
		p := r.pattern()
		if p == anything {
			return call(ctx, p)
		}
		ctx, cancel := r.briefly(ctx)
		defer cancel()
		if err := call(ctx, p); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		r.tally["receives and probes that timed out"]++
		return nil
	}
}

func (r *receiver) got(p pattern, st pml.Status, buf []byte) error {
	r.tally["messages"]++
	r.tally["bytes"] += int64(st.Count)
	return r.due.strike(p, st, buf)
}

func (r *receiver) recv(ctx context.Context, p pattern) error {
	st, err := r.comm.Recv(ctx, p.source, p.tag, r.bufs[0])
	if err != nil {
		return err
	}
	return r.got(p, st, r.bufs[0])
}

func (r *receiver) probe(ctx context.Context, p pattern) error {
	st, err := r.comm.Probe(ctx, p.source, p.tag)
	if err != nil {
		return err
	}
	return r.takeProbed(ctx, p, st)
}

func (r *receiver) iprobe(ctx context.Context) error {
	p := r.pattern()
	st, found, err := r.comm.Iprobe(p.source, p.tag)
	if !found {
		return err
	}
	return r.takeProbed(ctx, p, st)
}

func (r *receiver) takeProbed(ctx context.Context, p pattern, probed pml.Status) error {
	msg, found, err := r.comm.Improbe(probed.Source, probed.Tag)
	if !found || msg.Status() != probed {
		return errors.Join(err, fmt.Errorf("%+v found %+v, which is not there to take", p, probed))
	}
	return r.take(ctx, p, msg)
}

func (r *receiver) mprobe(ctx context.Context, p pattern) error {
	msg, err := r.comm.Mprobe(ctx, p.source, p.tag)
	if err != nil {
		return err
	}
	return r.take(ctx, p, msg)
}

func (r *receiver) improbe(ctx context.Context) error {
	p := r.pattern()
	msg, found, err := r.comm.Improbe(p.source, p.tag)
	if !found {
		return err
	}
	return r.take(ctx, p, msg)
}

func (r *receiver) take(ctx context.Context, p pattern, msg *pml.Message) error {
	st, err := msg.Recv(ctx, r.bufs[0][:msg.Status().Count])
	if err != nil {
		return err
	}
	return r.got(p, st, r.bufs[0])
}

// recvSeveral posts some receives, waits for one, and cancels those that it can.
func (r *receiver) recvSeveral(ctx context.Context) (err error) {
	n := 1 + r.IntN(window)
	patterns, requests := make([]pattern, n), make([]*pml.Request, n)
	for i := range n {
		patterns[i] = r.pattern()
	}
	patterns[r.IntN(n)] = anything
	for i, p := range patterns {
		if requests[i], err = r.comm.Irecv(p.source, p.tag, r.bufs[i]); err != nil {
			return err
		}
	}
	if _, _, err := pml.WaitAny(ctx, requests...); err != nil {
		return err
	}
	for _, request := range requests {
		request.Cancel()
	}
	for i, request := range requests {
		if err := r.collect(ctx, patterns[i], request, r.bufs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) recvPersistently(ctx context.Context) error {
	if err := r.persistent.Start(); err != nil {
		return err
	}
	if r.IntN(4) == 0 {
		r.persistent.Cancel()
	}
	return r.collect(ctx, anything, r.persistent, r.bufs[0])
}

func (r *receiver) collect(ctx context.Context, p pattern, request *pml.Request, buf []byte) error {
	switch st, err := request.Wait(ctx); {
	case errors.Is(err, pml.ErrCanceled):
		r.tally["receives canceled"]++
		return nil
	case err != nil:
		return err
	default:
		return r.got(p, st, buf)
	}
}
