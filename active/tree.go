package active

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/fairmatch/fairmatch/pml"
)

// A tree links the ranks of a run for the library's own traffic, so that none
// talks to more than fanOut+1 others for it.
//
// A rank listens to its neighbours all through the run, and passes on any
// failure. One that leaves the job cuts the tree, but each part has a neighbour
// of it, which notices. So every rank hears of every failure.
type tree struct {
	comm     *pml.Comm
	parent   *link // nil at rank 0
	children []*link
}

const fanOut = 4

type link struct {
	rank     int
	controls chan control // a neighbour waits for an answer before it sends another
}

// A control message is what neighbours send each other. An empty one says to go on.
type control struct {
	Signature *signature `json:",omitempty"` // up, once
	Counts    counts     `json:",omitzero"`  // up, in each wave
	Finished  bool       `json:",omitempty"` // down, last
	Alarm     *abort     `json:",omitempty"` // either way, last
}

func newTree(comm *pml.Comm) *tree {
	t, rank := &tree{comm: comm}, comm.Rank()
	if rank > 0 {
		t.parent = &link{(rank - 1) / fanOut, make(chan control, 1)}
	}
	for child := rank*fanOut + 1; child < comm.Size() && len(t.children) < fanOut; child++ {
		t.children = append(t.children, &link{child, make(chan control, 1)})
	}
	return t
}

func (t *tree) neighbours() []*link {
	if t.parent == nil {
		return t.children
	}
	return append([]*link{t.parent}, t.children...)
}

// send never waits, and reports no error: if a neighbour has gone, listening to
// it gives the better reason.
func (t *tree) send(n control, to ...*link) (sends []*pml.Request) {
	encoded, _ := json.Marshal(n) // a control message has nothing that could fail
	for _, l := range to {
		send, _ := t.comm.Isend(l.rank, treeTag, encoded)
		sends = append(sends, send)
	}
	return sends
}

// abortTimeout bounds the wait for a neighbour that is not listening, as when it
// is failing too.
const abortTimeout = time.Second

// abort tells the neighbours of a failure. It waits for the sends, since
// behind a backlog they need a round trip, and the rank is likely to close next.
func (t *tree) abort(failure *Error) {
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	_ = pml.WaitAll(ctx, t.send(control{Alarm: newAbort(failure)}, t.neighbours()...)...)
}

// broadcastFinished tells the children that the run has finished. It waits for
// the sends, since closing the rank would abandon them.
func (t *tree) broadcastFinished(ctx context.Context) error {
	// What becomes of a child now does not undo the work.
	if err := pml.WaitAll(ctx, t.send(control{Finished: true}, t.children...)...); err != nil && ctx.Err() != nil {
		return fmt.Errorf("telling the others that the run has finished: %w", err)
	}
	return nil
}

func (t *tree) listen(r *run) {
	for _, l := range t.neighbours() {
		r.goroutines.Go(func() {
			for {
				n, err := t.read(r.ctx, l)
				switch {
				case err != nil:
					r.fail(err)
					return
				case n.Alarm != nil:
					r.end(n.Alarm.failure())
					return
				}
				if l.controls <- n; n.Finished {
					return // the parent is free to leave
				}
			}
		})
	}
}

func (t *tree) read(ctx context.Context, l *link) (n control, err error) {
	msg, err := t.comm.Mprobe(ctx, l.rank, treeTag)
	if err != nil {
		return n, withoutCall(err)
	}
	encoded := make([]byte, msg.Status().Count)
	if _, err := receive(ctx, msg, encoded); err != nil {
		return n, withoutCall(err)
	}
	return n, json.Unmarshal(encoded, &n)
}

// recvControl returns a neighbour's next control message.
func (r *run) recvControl(l *link) (control, error) {
	r.enter(fmt.Sprintf("waiting for rank %d, or a rank beyond it", l.rank))
	select {
	case n := <-l.controls:
		return n, nil
	case <-r.ctx.Done():
		return control{}, r.ctx.Err()
	}
}
