package engines_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/engines"
)

type engine struct {
	share engines.Share
	trims int
}

func (e *engine) Trim(engines.Unused) {
	e.trims++
	e.share.Empty()
}

func joined(c *engines.Cache) *engine {
	e := new(engine)
	e.share.Join(c, e)
	return e
}

func (e *engine) grow(times int) {
	for range times {
		e.share.Grow()
	}
}

// full is two engines' 4,096 messages, 4,096 receives and 512 lanes.
const full = 17_408

func TestAFullCacheTrimsTheEngineThatGrewLongestAgo(t *testing.T) {
	var cache engines.Cache
	a, b, c := joined(&cache), joined(&cache), joined(&cache)
	trims := func() []int { return []int{a.trims, b.trims, c.trims} }
	a.grow(1)
	b.grow(10)
	a.grow(1)
	c.grow(full - 12)
	assert.Equal(t, []int{0, 0, 0}, trims())
	c.grow(1)
	assert.Equal(t, []int{0, 1, 0}, trims())
	b.grow(9)
	assert.Equal(t, []int{0, 1, 0}, trims())
	b.grow(1)
	assert.Equal(t, []int{1, 1, 0}, trims())
	b.grow(2)
	assert.Equal(t, []int{1, 1, 1}, trims())
}

func TestAnEmptiedShareTakesNoRoomAndIsNotTrimmed(t *testing.T) {
	var cache engines.Cache
	a, b, c := joined(&cache), joined(&cache), joined(&cache)
	a.grow(1)
	a.share.Empty()
	a.share.Empty()
	b.grow(1)
	c.grow(full - 1)
	assert.Zero(t, b.trims)
	c.grow(1)
	assert.Equal(t, []int{0, 1, 0}, []int{a.trims, b.trims, c.trims})
}

func TestAnEngineInNoCacheIsNeverTrimmed(t *testing.T) {
	e := joined(nil)
	e.grow(full + 1)
	e.share.Empty()
	assert.Zero(t, e.trims)
}

func TestOnlyATrimmerIsTrimmed(t *testing.T) {
	e := new(engine)
	engines.Trim(e)
	engines.Trim(*e)
	assert.Equal(t, 1, e.trims)
}
