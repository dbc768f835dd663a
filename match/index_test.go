package match

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLanesThatWentIdleLastAreKept(t *testing.T) {
	x := index[int, int]{recentKey: noLane}
	for tag := range 1100 {
		x.retireIfIdle(x.lane(1, tag))
	}
	for tag := range 1100 {
		if kept := x.existingLane(1, tag) != nil; kept != (tag >= 1100-512) {
			t.Fatalf("tag %d: kept is %v", tag, kept)
		}
	}
	assert.Equal(t, 512, x.patterns.Len())
}

func TestTheRecentLaneLeadsToItsSourceAndPattern(t *testing.T) {
	x := index[int, int]{recentKey: noLane}
	assert.Nil(t, x.recentSource(int(uint32(x.recentKey))))
	l := x.lane(3, 5)
	assert.Same(t, l.source, x.recentSource(3))
	assert.Same(t, l.pattern, x.recentPattern(5))
	assert.Nil(t, x.recentSource(5))
	assert.Nil(t, x.recentPattern(3))
}

func TestASourcesListOfLanesShrinksOnceItIsMostlyRoom(t *testing.T) {
	s := source[int, int]{asked: make([]*lane[int, int], 0, 32)}
	for range 8 {
		s.list(new(lane[int, int]))
	}
	whole := s.asked
	for _, shrunk := range []bool{false, false, true} {
		s.unlist(s.asked[0])
		assert.Equal(t, shrunk, cap(s.asked) < 32, "with %d left", len(s.asked))
		assert.Nil(t, whole[len(s.asked)])
		for i, l := range s.asked {
			assert.EqualValues(t, i+1, l.slot)
		}
	}
}
