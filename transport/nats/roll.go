package nats

import "github.com/fairmatch/fairmatch/internal/absent"

// A roll is rank 0's list of who has turned up.
type roll struct {
	seats []seat
	taken int
	list  []int // kept, since every hello is answered with one
}

type seat struct {
	holder token // the last, if it has given up
	taken  bool
}

func newRoll(size int, host token) *roll {
	r := &roll{seats: make([]seat, size)}
	r.seat(0, host)
	return r
}

func (r *roll) complete() bool { return r.taken == len(r.seats) }

func (r *roll) seated(rank int, who token) bool {
	return rank < len(r.seats) && r.seats[rank] == seat{who, true}
}

// seat reports false if another holds the rank. One who gave up stays out.
func (r *roll) seat(rank int, who token) bool {
	s := &r.seats[rank]
	if !s.taken && s.holder != who {
		*s = seat{who, true}
		r.taken++
	}
	return s.holder == who
}

func (r *roll) vacate(rank int, who token) {
	if r.seated(rank, who) {
		r.seats[rank].taken = false
		r.taken--
	}
}

func (r *roll) absences() string { return r.absencesBeside(0) }

// absencesBeside says who is missing, other than one rank. Those who gave up are
// blamed only if nobody kept them waiting.
func (r *roll) absencesBeside(present int) string {
	if ranks := r.find(present, func(s seat) bool { return s.holder == token{} }); len(ranks) > 0 {
		return absent.Error(ranks, len(r.seats)).Error()
	}
	if ranks := r.find(present, func(s seat) bool { return !s.taken }); len(ranks) > 0 {
		return absent.Ranks(ranks, len(r.seats)) + " gave up waiting"
	}
	return "the last rank came too late"
}

// find returns the ranks whose seats are chosen, other than one. The result is
// valid until the next call.
func (r *roll) find(present int, chosen func(seat) bool) []int {
	r.list = r.list[:0]
	for rank, s := range r.seats {
		if rank != present && chosen(s) {
			r.list = append(r.list, rank)
		}
	}
	return r.list
}
