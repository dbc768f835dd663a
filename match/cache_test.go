package match_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestGivingUpWhatIsKeptForReuseChangesNoAnswer(t *testing.T) {
	for _, p := range policyname.All() {
		random := rand.New(rand.NewPCG(1, 2))
		plain, trimmed := match.New[int, int](p.Policy), match.New[int, int](p.Policy)
		var cache engines.Cache
		for i := range 20_000 {
			env := match.Envelope{Source: 100 * random.IntN(6), Tag: random.IntN(8)}
			arrives := random.IntN(10) < 3+4*(i/200%2)
			if !arrives && random.IntN(2) == 0 {
				env.Source = match.AnySource
			}
			if !arrives && random.IntN(2) == 0 {
				env.Tag = match.AnyTag
			}
			step := func(e *match.Engine[int, int]) (answer int) {
				if arrives {
					answer, _, _ = e.Arrive(env, i)
				} else {
					answer, _, _, _ = e.Post(env.Source, env.Tag, i)
				}
				return answer
			}
			if want, got := step(plain), step(trimmed); want != got {
				require.Equal(t, want, got, "%s, step %d", p.Name, i)
			}
			if random.IntN(20) == 0 {
				engines.Of(trimmed).UseCache(&cache)
			}
		}
		require.Equal(t, plain.Figures(), trimmed.Figures(), p.Name)
	}
}

// footprint adds up the bytes that can be reached from a pointer.
func footprint(pointer any) (bytes int) {
	type reference struct {
		address uintptr
		reflect.Type
	}
	seen := map[reference]bool{}
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if at := (reference{v.Pointer(), v.Type()}); !v.IsNil() && !seen[at] {
				seen[at] = true
				bytes += int(v.Type().Elem().Size())
				walk(v.Elem())
			}
		case reflect.Interface:
			walk(v.Elem())
		case reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Slice:
			bytes += v.Cap() * int(v.Type().Elem().Size())
			for i := range v.Cap() {
				walk(v.Slice(0, v.Cap()).Index(i))
			}
		case reflect.Map:
			for _, value := range v.Seq2() {
				walk(value)
			}
		}
	}
	walk(reflect.ValueOf(pointer))
	return bytes
}

func TestATrimmedEngineKeepsNoTraceOfABurst(t *testing.T) {
	for _, c := range everyPolicy {
		after := func(n int) int {
			e := match.New[int, int](c.policy)
			for i := range n {
				for _, source := range []int{1, 7 + 300*i, match.AnySource} {
					_, _, _, _ = e.Post(source, i, 0)
					_, _, _, _ = e.Post(source, match.AnyTag, 0)
				}
			}
			for _, r := range e.Posted() {
				e.Cancel(r.Ticket)
			}
			for i := range n {
				send(e, 1, i, 1)
				send(e, 2, i, 1)
				send(e, 7+300*i, 0, 1)
			}
			for i := range n {
				send(e, 7+300*(n-1-i), 0, 1) // out of order
			}
			take(e, match.AnySource, match.AnyTag, 4*n)
			for _, s := range e.Figures().Sources {
				require.True(t, e.Forget(s.Source))
			}
			engines.Of(e).UseCache(nil)
			return footprint(e)
		}
		assert.Equal(t, after(6), after(150), c.name)
	}
}

func TestTrimmingDropsAChooserThatIsNotInUse(t *testing.T) {
	after := func(sources int) int {
		e := match.New[int, int](policies.RoundRobin())
		for source := range sources {
			send(e, source, 0, 1)
		}
		for source := range sources {
			take(e, source, 0, 1)
			e.Forget(source)
		}
		engines.Of(e).UseCache(nil)
		return footprint(e)
	}
	assert.Equal(t, after(1), after(2), "one source needs no chooser")
}

func TestASourceThatStaysKeepsNoRoomForTheTagsThatWereAskedOfIt(t *testing.T) {
	after := func(tags int) int {
		e := match.New[int, int](policies.RoundRobin())
		for tag := range tags {
			_, _, _, _ = e.Post(1, tag, 0)
		}
		for tag := 1; tag < tags; tag++ {
			send(e, 1, tag, 1)
		}
		engines.Of(e).UseCache(nil)
		require.Len(t, e.PostedFrom(1), 1)
		return footprint(e)
	}
	assert.InDelta(t, after(2), after(600), 12*8)
}

// A neighbour shares a cache with an engine.
type neighbour struct {
	engines.Share
	trimmed bool
}

func (n *neighbour) Trim(engines.Unused) {
	n.trimmed = true
	n.Empty()
}

// counted returns the things that a new engine has counted against its cache after use.
func counted(use func(*engine)) int {
	var cache engines.Cache
	first, last, e := new(neighbour), new(neighbour), match.New[int, int](policies.RoundRobin())
	first.Join(&cache, first)
	last.Join(&cache, last)
	first.Grow()
	engines.Of(e).UseCache(&cache)
	use(e)
	left := 2 * (2*engines.FreeLimit + engines.RetiredLimit)
	for ; !first.trimmed; left-- {
		last.Grow()
	}
	return left
}

// swings fill one of an engine's stores to a depth, and empty it.
var swings = map[string]func(e *engine, depth int){
	"messages": func(e *engine, depth int) {
		send(e, 1, 0, depth)
		take(e, 1, 0, depth)
	},
	"receives": func(e *engine, depth int) {
		for range depth {
			_, _, _, _ = e.Post(1, 0, 0)
		}
		send(e, 1, 0, depth)
	},
}

func TestAnEngineCountsWhatItKeepsForReuse(t *testing.T) {
	for name, swing := range swings {
		for depth, nodes := range map[int]int{1: 1, 10: 10, 4097: 4096} {
			assert.Equal(t, nodes+1, counted(func(e *engine) { swing(e, depth); swing(e, depth) }), "%d %s and their lane", depth, name)
		}
		assert.Zero(t, counted(func(e *engine) {
			swing(e, 10)
			engines.Of(e).UseCache(nil)
			swing(e, 10)
		}), "it has left the cache")
	}
	for tags, lanes := range map[int]int{10: 10, 513: 512} {
		assert.Equal(t, lanes+1, counted(func(e *engine) {
			for tag := range tags {
				send(e, 1, tag, 1)
				take(e, 1, tag, 1)
			}
		}), "%d lanes and their message", tags)
	}
}

func TestAQueueKeepsNodesForASwingOf4096AndNoMore(t *testing.T) {
	for name, swing := range swings {
		e := match.New[int, int](policies.RoundRobin())
		assert.Zero(t, testing.AllocsPerRun(10, func() { swing(e, 4096) }), name)
		assert.EqualValues(t, 1, testing.AllocsPerRun(10, func() { swing(e, 4097) }), name)
	}
}

func TestIdleLanesTakeTheSameRoomAfterAnyChurn(t *testing.T) {
	e := match.New[int, int](policies.RoundRobin())
	visit := func(first, tags int) int {
		for tag := first; tag < first+tags; tag++ {
			send(e, 1, tag, 1)
			take(e, 1, tag, 1)
		}
		return footprint(e)
	}
	steady := visit(0, 600)
	assert.Equal(t, steady, visit(600, 1100))
	engines.Of(e).UseCache(nil)
	assert.Equal(t, steady, visit(0, 600))
}
