package policies

// A rankSet holds the sources that have a candidate. Most patterns have one,
// which takes no more than a word. The zero rankSet is empty.
type rankSet struct {
	len    int32
	only   int32   // the member, if there is one
	bitmap *bitmap // the members, if there are more; otherwise nil
}

// add borrows from pool if it needs a bitmap.
func (s *rankSet) add(rank int, pool *bitmapPool) {
	if s.len++; s.len == 1 {
		s.only = int32(rank)
	} else {
		s.addAnother(rank, pool)
	}
}

func (s *rankSet) addAnother(rank int, pool *bitmapPool) {
	if s.bitmap == nil {
		s.bitmap = pool.free.GetOrNew()
		s.bitmap.pool = pool
		s.bitmap.set(int(s.only))
	}
	s.bitmap.set(rank)
}

func (s *rankSet) remove(rank int) {
	if s.len--; s.len > 0 {
		s.removeOneOfSeveral(rank)
	}
}

func (s *rankSet) removeOneOfSeveral(rank int) {
	m := s.bitmap
	if m.clear(rank); s.len == 1 {
		last := m.from(0)
		m.clear(last)
		m.pool.free.Put(m, freeLimit)
		s.only, s.bitmap = int32(last), nil
	}
}

// from returns the first member at or after rank, wrapping round. The set must
// not be empty.
func (s *rankSet) from(rank uint) int {
	if s.bitmap != nil {
		return s.bitmap.from(rank)
	}
	return int(s.only)
}
