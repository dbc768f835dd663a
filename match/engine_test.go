package match_test

import (
	"runtime"
	"strconv"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

type namedSpy struct{ *spy }

func (namedSpy) String() string { return "mine" }

func TestChoiceErrorNamesThePolicyAndTheCause(t *testing.T) {
	s := newSpy(policies.RoundRobin())
	s.lie = new(9)
	e := match.New[int, int](namedSpy{s})
	_, _, err := e.Arrive(match.Envelope{Source: 1, Tag: 7}, 0)
	require.NoError(t, err)

	_, _, _, err = e.Take(match.AnySource, 7)
	assert.ErrorContains(t, err, "policy mine chose source 9, which has no message waiting with tag 7")
	_, _, _, err = e.Take(match.AnySource, match.AnyTag)
	assert.ErrorContains(t, err, "no message waiting with any tag")

	if strconv.IntSize == 64 { // a source is more than its low 32 bits
		high := uint64(1)<<32 | 1
		*s.lie = int(high)
		for _, tag := range []int{7, match.AnyTag} {
			_, _, _, err = e.Take(match.AnySource, tag)
			assert.Equal(t, &match.ChoiceError{Policy: "mine", Tag: tag, Source: *s.lie}, err)
		}
	}
}

// pastMaxTag is not a constant, so that this file compiles where int has 32 bits.
var pastMaxTag = func(n int) int { return n + 1 }(match.MaxTag)

func TestBadArgumentsAreNamedAndChangeNothing(t *testing.T) {
	c := everyPolicy[0]
	p := newPair(t, c.policy, c.naive(), false)
	p.arrive(match.Envelope{Source: 0, Tag: 0})
	p.post(match.AnySource, 1)

	for env, want := range map[match.Envelope]string{
		{Source: match.AnySource, Tag: 1}: `bad source -1: .* 0 to 2147483647`,
		{Source: pastMaxTag, Tag: 1}:      `bad source -?2147483648: .* 0 to 2147483647`,
		{Tag: match.AnyTag}:               `bad tag -1: .* 0 to 2147483647`,
		{Tag: pastMaxTag}:                 `bad tag -?2147483648: .* 0 to 2147483647`,
		{Tag: 1, Size: -1}:                `bad size -1: .* 0 or more`,
	} {
		_, arrived, arriveErr := p.engine.Arrive(env, 0)
		_, claimed, claimErr := p.engine.Claim(env)
		assert.False(t, arrived || claimed)
		assert.Regexp(t, want, arriveErr)
		assert.Regexp(t, want, claimErr)
	}
	for ask, want := range map[[2]int]string{
		{-2, 0}:                       `bad source -2: want 0 to 2147483647, or AnySource`,
		{pastMaxTag, match.AnyTag}:    `bad source -?2147483648`,
		{0, -2}:                       `bad tag -2: want 0 to 2147483647, or AnyTag`,
		{match.AnySource, pastMaxTag}: `bad tag -?2147483648`,
	} {
		_, _, probed, probeErr := p.engine.Probe(ask[0], ask[1])
		_, _, took, takeErr := p.engine.Take(ask[0], ask[1])
		_, _, ticket, postErr := p.engine.Post(ask[0], ask[1], 0)
		assert.False(t, probed || took || ticket.Posted())
		for _, err := range []error{probeErr, takeErr, postErr} {
			assert.Regexp(t, want, err)
		}
	}
	p.finish()
}

func TestATicketCancelsOnlyInItsOwnEngine(t *testing.T) {
	a, b := match.New[int, int](policies.RoundRobin()), match.New[int, int](policies.RoundRobin())
	_, _, ofA, _ := a.Post(1, 1, 10)
	_, _, ofB, _ := b.Post(1, 1, 20)
	_, cancelled := b.Cancel(ofA)
	assert.False(t, cancelled)
	assert.True(t, ofA.Posted())
	assert.True(t, ofB.Posted())
}

func TestUnexpectedStopsWhenAsked(t *testing.T) {
	e := match.New[int, int](policies.RoundRobin())
	for value := range 3 {
		_, _, _ = e.Arrive(match.Envelope{Source: 1}, value)
	}
	for _, source := range []int{1, match.AnySource} {
		var seen []int
		e.Unexpected(source)(func(_ match.Envelope, value int) bool {
			seen = append(seen, value)
			return value < 1
		})
		assert.Equal(t, []int{0, 1}, seen)
	}
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTagsNoLongerInUseCostNothing(t *testing.T) {
	if sampleOnly {
		t.Skip("one goroutine, and slow under the race detector")
	}
	const tags = 100_000
	for _, c := range everyPolicy {
		before := heap()
		e := match.New[int, int](c.policy)
		for tag := range tags {
			// Each lane goes idle once, and is busy again when the cache drops it.
			_, _, _ = e.Arrive(match.Envelope{Source: tag % 4, Tag: tag}, 0)
			_, _, _, _ = e.Take(tag%4, tag)
			_, _, _ = e.Arrive(match.Envelope{Source: tag % 4, Tag: tag}, 0)
		}
		for tag := range tags {
			_, _, _, _ = e.Take(match.AnySource, tag)
			_, _, ticket, _ := e.Post(match.AnySource, tags+tag, 0)
			e.Cancel(ticket)
		}
		// The caches take about half of this, so a leak of 8 bytes a tag would not fit.
		assert.Less(t, heap()-before, int64(1<<20), c.name)
		assert.Equal(t, tags, e.Figures().MaxDepth)
	}
}

func TestATagIsForgottenThoughNoMessageWaitedWithIt(t *testing.T) {
	const tags, source = 30_000, 1
	post := func(e *engine, source, tag int) match.Ticket[int, int] {
		_, _, ticket, _ := e.Post(source, tag, 0)
		return ticket
	}
	arrive := func(e *engine, tag int) { _, _, _ = e.Arrive(match.Envelope{Source: source, Tag: tag}, 0) }
	claim := func(e *engine, tag int) { _, _, _ = e.Claim(match.Envelope{Source: source, Tag: tag}) }
	for name, use := range map[string]func(e *engine, tag int){
		"an arrival for a receive":  func(e *engine, tag int) { post(e, source, tag); arrive(e, tag) },
		"an arrival for a wildcard": func(e *engine, tag int) { post(e, source, match.AnyTag); arrive(e, tag) },
		"a claim for a wildcard":    func(e *engine, tag int) { post(e, match.AnySource, tag); claim(e, tag) },
		"a claim that finds none":   claim,
		"a cancelled receive":       func(e *engine, tag int) { e.Cancel(post(e, source, tag)) },
		"a cancelled wildcard":      func(e *engine, tag int) { e.Cancel(post(e, match.AnySource, tag)) },
	} {
		before := heap()
		e := match.New[int, int](policies.RoundRobin())
		post(e, source+1, 0) // with nothing posted, a claim would not even look
		for tag := range tags {
			use(e, tag)
		}
		assert.Less(t, heap()-before, int64(16*tags), name)
		_, posted := e.Len()
		assert.Equal(t, 1, posted, name)
	}
}

func TestEngineLetsGoOfValuesThatHaveLeft(t *testing.T) {
	type buffer = [1024]byte
	var made []weak.Pointer[buffer]
	fresh := func() *buffer {
		b := new(buffer)
		made = append(made, weak.Make(b))
		return b
	}
	e := match.New[*buffer, *buffer](policies.RoundRobin())
	_, _, _ = e.Arrive(match.Envelope{Tag: 1}, fresh())
	_, _, _, _ = e.Take(0, 1)
	_, _, matched, _ := e.Post(0, 2, fresh())
	_, _, cancelled, _ := e.Post(0, 3, fresh())
	_, _, _ = e.Arrive(match.Envelope{Tag: 2}, fresh())
	e.Cancel(cancelled)

	runtime.GC()
	for i, b := range made {
		assert.Nil(t, b.Value(), "value %d", i)
	}
	runtime.KeepAlive([]any{e, matched, cancelled})
}
