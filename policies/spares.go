package policies

// spareLimit bounds what a scheduler keeps of each kind for reuse, and so the
// number of patterns that can come and go without allocation.
const spareLimit = 256

// spares holds choosers whose patterns have gone idle, or parts of them.
type spares[C any] struct{ idle []*C }

// get returns an idle one, or a zero one.
func (s *spares[C]) get() *C {
	last := len(s.idle) - 1
	if last < 0 {
		return new(C)
	}
	c := s.idle[last]
	s.idle = s.idle[:last]
	return c
}

func (s *spares[C]) put(c *C) {
	if len(s.idle) < spareLimit {
		s.idle = append(s.idle, c)
	}
}
