package match

import (
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/table"
	"github.com/fairmatch/fairmatch/internal/engines"
)

// The index has one kind of node for each way to ask for a message:
//
//	            one tag      any tag
//	one source  lane         source
//	any source  pattern      the anyTag pattern
//
// Each node holds the receives posted for it, so an arrival compares four list
// heads, all reached from its lane. A waiting message is linked into its lane
// and its source, so a directed receive reads one list head, and a wildcard
// asks the pattern's chooser which.
type index[M, R any] struct {
	lanes    table.Table[lane[M, R]]
	sources  table.Table[source[M, R]]
	patterns table.Table[pattern[M, R]]
	anyTag   pattern[M, R]

	// Messages come in runs, and a receive tends to follow its message, so the
	// lane last looked up is tried before the table.
	recent    *lane[M, R]
	recentKey uint64

	// Every idle lane is in this ring, along with some that are busy again.
	// Keeping them saves a steady conversation from rebuilding its lane for
	// each message.
	retired []*lane[M, R]
	evict   int // the oldest entry, once the ring is full

	share engines.Share
}

type lane[M, R any] struct {
	head, tail *message[M, R]
	posted     postedList[M, R]
	source     *source[M, R]
	pattern    *pattern[M, R]
	unpassed   uint64 // pattern.choices, less the times that head was passed over
	tag        int32
	slot       int32 // from 1, in source.asked; 0 if it is not there
	retired    bool
}

// A source stays while it has figures, which outlive its messages until [Engine.Forget].
type source[M, R any] struct {
	head, tail  *message[M, R]
	posted      postedList[M, R]
	asked       []*lane[M, R] // its lanes in which a receive has ever been posted
	rank, lanes int32
	unpassed    uint64 // anyTag.choices, less the times that head was passed over
	oldestAt    uint64 // Engine.received when head became the oldest
	tally       tally
}

// A pattern is deleted with its last lane or posted receive.
type pattern[M, R any] struct {
	chooser    Chooser // stale while there is no candidate
	posted     postedList[M, R]
	choices    uint64
	answered   uint64 // the arrival number of the latest answer
	candidates int32
	lanes      int32
	// While unopened, the one candidate is from lone, and there is no chooser.
	lone     int32
	unopened bool
}

func laneKey(source, tag int) uint64 { return uint64(tag)<<32 | uint64(source) }

// noLane is a key that no lane has.
const noLane = ^uint64(0)

// lane finds or makes a lane, and leaves it as the recent one.
func (x *index[M, R]) lane(source, tag int) *lane[M, R] {
	key := laneKey(source, tag)
	l := x.lanes.Get(key)
	if l == nil {
		l = x.lanes.Insert(key)
		l.source, l.pattern, l.tag = x.source(source), x.pattern(tag), int32(tag)
		l.source.lanes++
		l.pattern.lanes++
	}
	x.recent, x.recentKey = l, key
	return l
}

// existingLane finds a lane, or returns nil. It too leaves it as the recent one.
func (x *index[M, R]) existingLane(source, tag int) *lane[M, R] {
	key := laneKey(source, tag)
	l := x.lanes.Get(key)
	if l != nil {
		x.recent, x.recentKey = l, key
	}
	return l
}

// recentPattern returns the pattern of tag if that is the recent lane's, or nil.
func (x *index[M, R]) recentPattern(tag int) *pattern[M, R] {
	if x.recentKey>>32 == uint64(tag) {
		return x.recent.pattern
	}
	return nil
}

// recentSource returns the source of rank if that is the recent lane's, or nil.
func (x *index[M, R]) recentSource(rank int) *source[M, R] {
	if int(uint32(x.recentKey)) == rank && x.recentKey != noLane {
		return x.recent.source
	}
	return nil
}

func (x *index[M, R]) source(rank int) *source[M, R] {
	s := x.sources.Get(uint64(rank))
	if s == nil {
		s = x.sources.Insert(uint64(rank))
		s.rank = int32(rank)
	}
	return s
}

func (x *index[M, R]) pattern(tag int) *pattern[M, R] {
	if p := x.patterns.Get(uint64(tag)); p != nil {
		return p
	}
	return x.patterns.Insert(uint64(tag))
}

func (l *lane[M, R]) idle() bool { return l.head == nil && l.posted.head == nil }

func (x *index[M, R]) retireIfIdle(l *lane[M, R]) {
	if !l.retired {
		x.retire(l)
	}
}

func (x *index[M, R]) retire(l *lane[M, R]) {
	if !l.idle() {
		return
	}
	l.retired = true
	if len(x.retired) < engines.RetiredLimit {
		x.retired = append(x.retired, l)
		x.share.Grow()
		return
	}
	oldest := x.retired[x.evict]
	x.retired[x.evict] = l
	x.evict = (x.evict + 1) % engines.RetiredLimit
	x.evictLane(oldest)
}

// evictLane is for one that has left the ring.
func (x *index[M, R]) evictLane(oldest *lane[M, R]) {
	oldest.retired = false
	if oldest.idle() {
		s, p, tag := oldest.source, oldest.pattern, int(oldest.tag)
		if oldest == x.recent {
			x.recentKey = noLane
		}
		if oldest.slot != 0 {
			s.unlist(oldest)
		}
		x.lanes.Delete(laneKey(int(s.rank), tag))
		s.lanes--
		x.deleteIfBlank(s)
		p.lanes--
		x.deleteIfUnused(p, tag)
	}
}

func (s *source[M, R]) list(l *lane[M, R]) {
	s.asked = append(s.asked, l)
	l.slot = int32(len(s.asked))
}

func (s *source[M, R]) unlist(l *lane[M, R]) {
	n := len(s.asked) - 1
	last := s.asked[n]
	s.asked[l.slot-1], last.slot = last, l.slot
	if s.asked[n], s.asked = nil, s.asked[:n]; cap(s.asked) > 4*(n+2) {
		s.asked = slices.Clone(s.asked)
	}
}

func (x *index[M, R]) deleteIfUnused(p *pattern[M, R], tag int) {
	if p.lanes == 0 && p.posted.head == nil {
		x.patterns.Delete(uint64(tag))
	}
}

func (x *index[M, R]) deleteIfBlank(s *source[M, R]) {
	if s.lanes == 0 && s.posted.head == nil && s.tally.served == 0 {
		x.sources.Delete(uint64(s.rank))
	}
}
