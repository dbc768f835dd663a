package nats

import (
	"fmt"
	"strconv"
	"strings"
)

// maxSpans keeps a list of missing ranks within a note.
const maxSpans = 20

// A roll is rank 0's list of who has turned up.
type roll struct {
	seats []seat
	taken int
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
	if list := r.list(func(rank int) bool { return rank != present && r.seats[rank].holder == token{} }); list != "" {
		return list + " did not turn up"
	}
	if list := r.list(func(rank int) bool { return rank != present && !r.seats[rank].taken }); list != "" {
		return list + " gave up waiting"
	}
	return "the last rank came too late"
}

// list names the chosen ranks, as in "rank 3" or "ranks 1, 2, 5-9".
func (r *roll) list(chosen func(rank int) bool) string {
	var spans []string
	named, more := 0, 0
	for first := 0; first < len(r.seats); first++ {
		if !chosen(first) {
			continue
		}
		if len(spans) == maxSpans {
			more++
			continue
		}
		last := first
		for last+1 < len(r.seats) && chosen(last+1) {
			last++
		}
		if last-first < 3 {
			spans = append(spans, strconv.Itoa(first))
			named++
		} else {
			spans = append(spans, fmt.Sprintf("%d-%d", first, last))
			named += last - first + 1
			first = last
		}
	}
	switch list := strings.Join(spans, ", "); {
	case named == 0:
		return ""
	case named == 1:
		return "rank " + list
	case more == 0:
		return "ranks " + list
	default:
		return fmt.Sprintf("ranks %s and %d more", list, more)
	}
}
