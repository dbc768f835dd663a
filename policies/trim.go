package policies

import "github.com/fairmatch/fairmatch/internal/engines"

// Each scheduler is an [engines.Trimmer].

func (s *roundRobin) Trim(engines.Unused) {
	s.free.Clear()
	s.bitmaps = bitmapPool{}
}

func (s *scan) Trim(engines.Unused) {
	s.free.Clear()
	s.bitmaps = bitmapPool{}
}

func (s *ageOrdered) Trim(engines.Unused) {
	s.free.Clear()
	s.store.trim()
}

func (s *weighted) Trim(engines.Unused) {
	s.free.Clear()
	s.accounts.trim()
}

func (s *prioritized) Trim(engines.Unused) {
	s.free.Clear()
	s.oneTag.Trim(engines.Unused{})
	s.noted.Shrink()
	s.anyTag.bySource.Shrink()
}

func (s *grouped) Trim(engines.Unused) {
	s.free.Clear()
	s.bitmaps = bitmapPool{}
	s.classes.Shrink()
	s.candidates.Shrink()
	engines.Trim(s.outer)
}

func (s *queueStore[V]) trim() {
	s.places.Shrink()
	s.spare = spareNodes{}
}
