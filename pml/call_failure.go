package pml

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A rank whose call fails sends a fault to each rank that might still wait for it in that
// call, and those do the same. A rank that waits for one that it has lost raises a fault itself.
// So every wait ends, and nobody watches a rank that it does not wait for.
//
// A departure lasts, and the rank that met it may make no more calls. So such a fault breaks
// the communicator: it goes through the tree at once, and fails every call from its own on.
// Earlier calls go on, since the rank that left may have finished them.
type faults struct {
	afterFailure uint64 // the number after the last call that failed here
	broken       *schedule.Error
	brokenFrom   uint64
	watch        chan struct{}   // see Watch; or nil
	voided       *schedule.Fault // see void
	told         map[int]telling // of that, by rank
}

// longestText keeps a fault within one packet, however its text is escaped.
const longestText = 8 << 10

// errorOf returns a fault as this rank reports it.
func (c *Comm) errorOf(f *schedule.Fault) *schedule.Error {
	if f.Gone == nil {
		return &schedule.Error{Fault: f, Err: errors.New(f.Text)}
	}
	if *f.Gone == c.rank && f.Outsider != nil {
		err := fmt.Errorf("its creation failed, as world rank %d, which is not in it, lost contact with this rank: %s", *f.Outsider, f.Text)
		return &schedule.Error{Fault: f, Err: err}
	}
	gone := &PeerError{Rank: *f.Gone}
	if gone.Rank == c.rank {
		gone.Rank, gone.Err = f.Witness, fmt.Errorf("it lost contact with this rank: %s", f.Text)
	} else if f.Text != "" {
		gone.Err = errors.New(f.Text)
	}
	if _, cause := c.ep.departure(c.worldRank(gone.Rank)); cause != nil {
		gone.Err = cause
	}
	if f.Witness == c.rank || f.Witness == gone.Rank || gone.Err == nil {
		return &schedule.Error{Fault: f, Err: gone}
	}
	return &schedule.Error{Fault: f, Err: fmt.Errorf("%w (as rank %d found)", gone, f.Witness)}
}

func (c *Comm) faultOf(gone *PeerError) *schedule.Fault {
	f := &schedule.Fault{Witness: c.rank, Gone: &gone.Rank, Lasting: true}
	if gone.Err != nil {
		f.Text = gone.Err.Error()
	}
	return f
}

// lossOf returns the error for a rank that is gone.
func (c *Comm) lossOf(rank int) *schedule.Error {
	_, cause := c.ep.departure(c.worldRank(rank))
	return c.errorOf(c.faultOf(&PeerError{Rank: rank, Err: cause}))
}

func (c *Comm) sendFault(rank int, number uint64, f *schedule.Fault) {
	short := *f
	short.Text = f.Text[:min(len(f.Text), longestText)]
	payload, _ := json.Marshal(short) // it has nothing that could fail
	c.sendStep(rank, wire.Step{Number: uint32(number), Form: wire.FormFault}, payload)
}

func (c *Comm) parseFault(payload []byte) (*schedule.Fault, error) {
	f := new(schedule.Fault)
	bad := func(rank *int) bool { return rank != nil && uint(*rank) >= uint(c.size) }
	if json.Unmarshal(payload, f) != nil || bad(&f.Witness) || bad(f.Gone) || bad(f.Relay) {
		return nil, wire.Violation("news of a collective's failure that makes no sense")
	}
	return f, nil
}

func (c *Comm) hearFault(rank int, s wire.Step, payload []byte) error {
	f, err := c.parseFault(payload)
	all := &c.collectives
	switch number := all.widen(s.Number); {
	case err != nil:
		return err
	case f.Void:
		c.hearVoid(rank, f)
	case c.unusable != nil:
	case f.Lasting:
		c.breakFrom(number, c.errorOf(f))
	case number < all.entered:
		if k, _ := all.find(number); k != nil {
			k.fail(c.errorOf(f))
		}
	case slices.Contains(c.tree().Neighbours, rank): // or else it comes through one of those too
		c.keepStep(rank, s, payload)
	}
	return nil
}

func (k *call) mismatch(text string) {
	k.fail(k.comm.errorOf(&schedule.Fault{Witness: k.Rank, Text: text, Mismatch: true}))
}

// giveUp fails k for a reason of this rank's own.
func (k *call) giveUp(why error) {
	k.abort(&schedule.Fault{Witness: k.Rank, Text: fmt.Sprintf("rank %d gave up the call: %v", k.Rank, why)}, why)
}

// lose fails k, which needs a rank that is gone.
func (k *call) lose(rank int) { k.comm.breakFrom(k.number, k.comm.lossOf(rank)) }

func (k *call) failTransfer(t *transfer) {
	if gone, ok := errors.AsType[*PeerError](t.err); ok {
		k.comm.breakFrom(k.number, k.comm.errorOf(k.comm.faultOf(gone)))
	} else {
		// The transfer's own error names a send or receive, and a tag, that the program knows nothing of.
		k.giveUp(fmt.Errorf("a long message between this rank and rank %d%s: %w", t.rank, k.comm.inWorld(t.rank), errors.Unwrap(t.err)))
	}
}

func (k *call) fail(e *schedule.Error) { k.abort(e.Fault, e) }

// abort fails k with err, and tells those who might wait for it, unless f is nil. It ends once
// no data is moving.
func (k *call) abort(f *schedule.Fault, err error) {
	if k.err != nil {
		return
	}
	c := k.comm
	k.err, c.collectives.afterFailure = err, max(c.collectives.afterFailure, k.number+1)
	if k.creation != nil {
		k.creation.fault = f
	}
	peers := slices.Clone(k.Neighbours)
	for _, s := range k.Steps[k.next:] {
		if s.Peer != k.Rank {
			peers = append(peers, s.Peer)
		}
	}
	slices.Sort(peers)
	for _, rank := range slices.Compact(peers) {
		if f != nil && (!f.Lasting || !slices.Contains(k.Neighbours, rank)) {
			c.sendFault(rank, k.number, f)
		}
		c.dropSteps(k.header.Number, rank)
	}
	k.letGo()
	k.advance()
}

// breakFrom fails the call with this number and all later ones, at every rank.
func (c *Comm) breakFrom(number uint64, e *schedule.Error) {
	s := &c.collectives
	if s.watch != nil {
		number = min(number, s.entered) // its owner will enter no more
	}
	switch {
	case e.Shrink != 0 && e.Shrink <= s.shrinks.mended:
		return
	case s.broken == nil:
		if s.watch != nil {
			close(s.watch)
		}
	case s.broken.Shrink != 0 && (e.Shrink == 0 || e.Shrink > s.broken.Shrink):
		number = min(number, s.brokenFrom) // and the new cause outlasts the old
	case number >= s.brokenFrom:
		return
	default:
		e = s.broken
	}
	s.broken, s.brokenFrom = e, number
	for _, rank := range c.tree().Neighbours {
		c.sendFault(rank, number, e.Fault)
	}
	_, first := s.find(number)
	for _, k := range slices.Clone(s.active[first:]) {
		k.fail(e)
	}
}

// loseInCollectives acts on a rank's departure.
func (c *Comm) loseInCollectives(rank int) {
	s := &c.collectives
	for _, k := range slices.Clone(s.active) {
		if k.comm == c && !k.ended { // an earlier one may have failed it
			k.advance()
		}
	}
	// If it closed in order, it may have had a reason, which is on its way through the tree.
	if _, cause := c.ep.departure(c.worldRank(rank)); s.watch != nil && (cause != nil || slices.Contains(c.tree().Neighbours, rank)) {
		c.breakFrom(s.entered, c.lossOf(rank))
	}
	c.advanceShrinks()
}

// abortCalls aborts the calls in progress, and drops what has come for later ones.
func (c *Comm) abortCalls(f *schedule.Fault, why error) {
	s := &c.collectives
	for _, k := range slices.Clone(s.active) {
		k.abort(f, why)
	}
	for _, q := range slices.Collect(s.mail.Values()) {
		c.dropSteps(q.first.Number, q.rank)
	}
}

// failCollectives ends every call, as c is closed.
func (c *Comm) failCollectives(why error) {
	s := &c.collectives
	c.abortCalls(nil, why)
	c.failShrinks(why)
	if s.broken == nil {
		if s.broken = (&schedule.Error{Fault: &schedule.Fault{Witness: c.rank}, Err: why}); s.watch != nil {
			close(s.watch)
		}
	}
}

func (r *runner) Break(why error, detail []byte) {
	c := (*Comm)(r)
	c.ep.lock()
	defer c.ep.unlock()
	if c.unusable != nil {
		return
	}
	f := &schedule.Fault{Witness: c.rank, Text: why.Error(), Lasting: true}
	if gone, ok := errors.AsType[*PeerError](why); ok && detail == nil {
		f = c.faultOf(gone)
	}
	f.Detail = detail
	from := c.collectives.entered
	if active := c.collectives.active; len(active) > 0 {
		from = active[0].number
	}
	c.breakFrom(from, c.errorOf(f))
}

func (r *runner) Watch() <-chan struct{} {
	c, s := (*Comm)(r), &r.collectives
	c.ep.lock()
	defer c.ep.unlock()
	if s.watch != nil {
		return s.watch
	}
	if s.watch = make(chan struct{}); s.broken != nil {
		close(s.watch)
	}
	switch {
	case c.unusable != nil:
	case s.broken != nil:
		c.breakFrom(s.entered, s.broken)
	default:
		for _, rank := range c.tree().Neighbours {
			c.peer(rank)
		}
		for _, gone := range c.departures() {
			c.loseInCollectives(gone.Rank)
		}
	}
	return s.watch
}

func (r *runner) Broken() error {
	r.ep.lock()
	defer r.ep.unlock()
	if r.collectives.broken == nil {
		return nil
	}
	return r.collectives.broken
}
