package nats

import "github.com/fairmatch/fairmatch/internal/bootstrap/absent"

// A roster is rank 0's list of the ranks that have joined.
type roster struct {
	slots []slot
	taken int
	list  []int // kept, since every hello is answered with one
}

type slot struct {
	holder token // the last, if it has given up
	taken  bool
}

func newRoster(size int, root token) *roster {
	r := &roster{slots: make([]slot, size)}
	r.claim(0, root)
	return r
}

func (r *roster) complete() bool { return r.taken == len(r.slots) }

func (r *roster) claimedBy(rank int, who token) bool {
	return rank < len(r.slots) && r.slots[rank] == slot{who, true}
}

// claim reports false if another process has the rank. One that gave up stays out.
func (r *roster) claim(rank int, who token) bool {
	s := &r.slots[rank]
	if !s.taken && s.holder != who {
		*s = slot{who, true}
		r.taken++
	}
	return s.holder == who
}

func (r *roster) release(rank int, who token) {
	if r.claimedBy(rank, who) {
		r.slots[rank].taken = false
		r.taken--
	}
}

func (r *roster) absences() string { return r.absencesBeside(0) }

// absencesBeside says who is missing, other than one rank. Ranks that gave up
// are named only if all the others have come.
func (r *roster) absencesBeside(present int) string {
	if ranks := r.find(present, func(s slot) bool { return s.holder == token{} }); len(ranks) > 0 {
		return absent.Error(ranks, len(r.slots)).Error()
	}
	if ranks := r.find(present, func(s slot) bool { return !s.taken }); len(ranks) > 0 {
		return absent.Ranks(ranks, len(r.slots)) + " gave up waiting"
	}
	return "the last rank came too late"
}

// find returns the ranks whose slots are chosen, other than one. The result is
// valid until the next call.
func (r *roster) find(present int, chosen func(slot) bool) []int {
	r.list = r.list[:0]
	for rank, s := range r.slots {
		if rank != present && chosen(s) {
			r.list = append(r.list, rank)
		}
	}
	return r.list
}
