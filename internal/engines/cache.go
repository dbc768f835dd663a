package engines

import "github.com/fairmatch/fairmatch/internal/container/list"

// What one engine keeps for reuse comes to about a megabyte.
const (
	// FreeLimit bounds the nodes that each of its two queues keeps. A queue whose depth swings
	// by less than this never allocates.
	FreeLimit = 4096
	// RetiredLimit bounds its idle lanes. It covers two tags from each of 256 sources.
	RetiredLimit = 512

	// cacheLimit lets two of the engines of a Cache keep all that one may.
	cacheLimit = 2 * (2*FreeLimit + RetiredLimit)
)

// A Cache bounds what several engines together keep for reuse. When their sum is too large,
// the engines whose share grew longest ago give up theirs, which changes no answer.
//
// A call to one of the engines may thus change any other, so one lock must guard them all.
// The zero Cache is ready to use.
type Cache struct {
	engines list.List[Trimmer] // those with a share, by when it last grew
	kept    int
}

// A Trimmer is an engine, or a scheduler of package policies.
type Trimmer interface {
	// Trim lets go of all that is kept only for reuse.
	Trim(Unused)
}

// Unused keeps a method of a user's scheduler from being taken for a Trimmer's.
type Unused struct{}

// Trim trims a scheduler, if it is a Trimmer.
func Trim(scheduler any) {
	if t, ok := scheduler.(Trimmer); ok {
		t.Trim(Unused{})
	}
}

// A Share is an engine's part in a Cache. The zero Share is in none.
type Share struct {
	cache *Cache
	kept  int
	node  list.Node[Trimmer]
}

// Join puts an empty share in c, which may be nil. The engine's Trim must call Empty.
func (s *Share) Join(c *Cache, engine Trimmer) { s.cache, s.node.Value = c, engine }

// Grow counts one more thing that the engine may keep.
func (s *Share) Grow() {
	c := s.cache
	if c == nil {
		return
	}
	if s.kept > 0 {
		c.engines.Remove(&s.node)
	}
	c.engines.PushBack(&s.node)
	s.kept++
	for c.kept++; c.kept > cacheLimit; { // so the first is another engine
		c.engines.Front().Value.Trim(Unused{})
	}
}

// Empty counts the engine as keeping nothing.
func (s *Share) Empty() {
	if s.kept > 0 {
		s.cache.engines.Remove(&s.node)
		s.cache.kept, s.kept = s.cache.kept-s.kept, 0
	}
}
