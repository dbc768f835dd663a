package pml_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

// A randomPolicy chooses at random, and remembers its latest choice and what it had to
// choose from.
type randomPolicy struct {
	random *rand.Rand
	among  []int
	chose  int
}

type randomChooser struct {
	policy  *randomPolicy
	sources map[int]bool
}

func (p *randomPolicy) NewScheduler() match.Scheduler { return p }
func (p *randomPolicy) Open(int) match.Chooser        { return randomChooser{p, map[int]bool{}} }
func (c randomChooser) Add(m match.Candidate)         { c.sources[m.Source] = true }
func (c randomChooser) Replace(_, _ match.Candidate)  {}
func (c randomChooser) Remove(m match.Candidate)      { delete(c.sources, m.Source) }
func (c randomChooser) Choose() int {
	p := c.policy
	p.among = slices.Sorted(maps.Keys(c.sources))
	p.chose = p.among[p.random.IntN(len(p.among))]
	return p.chose
}

// A twinRequest is what the twin knows of a request.
type twinRequest struct {
	*pml.Request
	comm, index               int // index is -1 outside the set
	active, completed, queued bool
	source                    int
}

// A twinSet says what a set must do, by looking at every request after every step.
type twinSet struct {
	requests []*twinRequest
	matched  []*twinRequest // not yet collected, in the order of matching
	turns    []twinTurn

	wait, maxWait map[[2]int]int // by communicator and source
}

type twinTurn struct {
	comm  int
	other *twinRequest // nil for the communicator's receives
}

// heads returns each source's oldest message in the set, if its data has come.
func (w *twinSet) heads(comm int) map[int]*twinRequest {
	heads := map[int]*twinRequest{}
	for _, r := range w.matched {
		if r.comm == comm && r.index >= 0 && heads[r.source] == nil {
			heads[r.source] = r
		}
	}
	maps.DeleteFunc(heads, func(_ int, r *twinRequest) bool { return !r.completed })
	return heads
}

func (w *twinSet) collected(r *twinRequest) {
	waiting := map[[2]int]bool{}
	for _, other := range w.matched {
		if other.comm == r.comm && other.source != r.source {
			waiting[[2]int{other.comm, other.source}] = true
		}
	}
	for key := range waiting {
		w.wait[key]++
		w.maxWait[key] = max(w.maxWait[key], w.wait[key])
	}
	w.wait[[2]int{r.comm, r.source}] = 0
	w.matched = slices.DeleteFunc(w.matched, func(other *twinRequest) bool { return other == r })
}

func (w *twinSet) look() {
	var ready []twinTurn
	for _, r := range w.requests {
		var source int
		r.active, r.completed, source = r.Progress()
		if source >= 0 && !r.queued {
			r.source, w.matched = source, append(w.matched, r)
		} else if source < 0 && r.queued {
			w.collected(r)
		}
		if r.queued = source >= 0; r.completed && !r.queued && r.index >= 0 {
			ready = append(ready, twinTurn{other: r})
		}
	}
	for comm := range 2 {
		if len(w.heads(comm)) > 0 {
			ready = append(ready, twinTurn{comm: comm})
		}
	}
	w.turns = slices.DeleteFunc(w.turns, func(t twinTurn) bool { return !slices.Contains(ready, t) })
	for _, t := range ready {
		if !slices.Contains(w.turns, t) {
			w.turns = append(w.turns, t)
		}
	}
}

// test checks one call of set.Test.
func (w *twinSet) test(t *testing.T, set *pml.RequestSet, policy *randomPolicy) {
	ready := isClosed(set.Ready())
	index, st, done, err := set.Test()
	require.Equal(t, done, ready)
	if len(w.turns) == 0 {
		active := slices.ContainsFunc(w.requests, func(r *twinRequest) bool { return r.active && r.index >= 0 })
		require.Equal(t, []any{-1, !active}, []any{index, done})
		if !active {
			require.ErrorIs(t, err, pml.ErrNoneActive)
		}
		return
	}
	turn := w.turns[0]
	w.turns = append(w.turns[1:], turn)
	want := turn.other
	if want == nil {
		heads := w.heads(turn.comm)
		require.Equal(t, slices.Sorted(maps.Keys(heads)), policy.among)
		want = heads[policy.chose]
		require.Equal(t, want.source, st.Source)
	}
	require.Equal(t, []any{want.index, true}, []any{index, done})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestASetAgreesWithItsNaiveTwin(t *testing.T) {
	for seed := range 2 * jobtest.Seeds() {
		setAgainstTwin(t, seed)
	}
}

func setAgainstTwin(t *testing.T, seed uint64) {
	const ranks, steps = 4, 1500
	random := rand.New(rand.NewPCG(seed, 13))
	policy := &randomPolicy{random: random}
	net := newSteppedNetwork(t, ranks, pml.WithPolicy(policy))
	comms := [2][]*pml.Comm{net.comms}
	for _, c := range net.comms {
		dup, _, err := c.Idup(nil)
		require.NoError(t, err)
		comms[1] = append(comms[1], dup)
	}
	net.run(net.step)

	set, twin := pml.NewRequestSet(), &twinSet{wait: map[[2]int]int{}, maxWait: map[[2]int]int{}}
	create := func() *twinRequest {
		r := &twinRequest{comm: random.IntN(2), index: -1}
		c, source, tag := comms[r.comm][0], max(random.IntN(2*ranks)-ranks, pml.AnySource), random.IntN(3)-1
		if source == 0 {
			source = pml.ProcNull
		}
		switch buf := make([]byte, 4); random.IntN(8) { // which most messages overflow
		case 0:
			r.Request = must(c.Isend(1, 0, nil))
		case 1, 2, 3:
			r.Request = must(c.Irecv(source, tag, buf))
		default:
			r.Request = must(c.RecvInit(source, tag, buf))
		}
		twin.requests = append(twin.requests, r)
		twin.look()
		return r
	}
	create()
	for range steps {
		r, peer := twin.requests[random.IntN(len(twin.requests))], 1+random.IntN(ranks-1)
		switch n := random.IntN(100); {
		case n < 15:
			must(comms[random.IntN(2)][peer].Isend(0, random.IntN(2), make([]byte, []int{4, 8, large}[random.IntN(3)])))
		case n < 38:
			net.step(peer, 0)
		case n < 42:
			net.flush(0, peer)
		case n < 62:
			if !r.active || r.completed && !r.queued {
				if r.Start() == nil { // it fails unless r is persistent, and collected or cancelled
					twin.turns = slices.DeleteFunc(twin.turns, func(t twinTurn) bool { return t.other == r })
				}
			}
		case n < 76:
			twin.test(t, set, policy)
		case n < 79:
			_, _, _ = r.Test()
		case n < 81:
			r.Cancel()
		case n < 82 && r.queued: // the twin could not see a freed receive match
			r.Free()
		case n < 86 && r.index >= 0:
			require.NoError(t, set.Remove(r.index))
			r.index = -1
		case n < 89 && r.index >= 0:
			next, index := create(), r.index
			require.NoError(t, set.Replace(index, next.Request))
			r.index = -1
			twin.look()
			next.index = index
		case n < 91:
			create()
		case r.index < 0:
			r.index = set.Add(r.Request)
		}
		twin.look()
	}
	for comm := range comms {
		for _, f := range comms[comm][0].Snapshot().Collection {
			require.Equal(t, twin.maxWait[[2]int{comm, f.Source}], f.MaxCollectWait, "seed %d", seed)
		}
	}
}
