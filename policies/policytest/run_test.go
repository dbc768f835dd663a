package policytest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func TestEachStepBecomesItsOperations(t *testing.T) {
	under := newTrial(policies.LowestRank(), Promises{})
	r := under.play("send 3 size=8 followers=1, send 4 followers=1 window=1, send 4 followers=1 byTag window=2; " +
		"2: send 6 comm=1 tag=2 window=1, probe * comm=1 tag=*; probe+receive * tag=* refill, receive 4 tag=1, probe+receive * tag=9, receive 9 refill")
	arrives := func(step, comm, source, tag, size int, id int64) event {
		return event{Op: trace.Op{Kind: trace.Arrive, Comm: comm, Source: source, Tag: tag, Size: size, ID: id, Match: trace.None}, step: step}
	}
	finds := func(step int, kind trace.Kind, comm, source, tag int, id int64, from int) event {
		return event{trace.Op{Kind: kind, Comm: comm, Source: source, Tag: tag, Match: id}, step, from}
	}
	const anyone, anyTag = match.AnySource, match.AnyTag
	assert.Equal(t, []event{
		arrives(0, 0, 3, 0, 8, 1), arrives(0, 0, 4, 0, 8, 2),
		arrives(1, 0, 5, 0, 0, 3),
		arrives(2, 0, 4, 0, 0, 4), arrives(2, 0, 4, 1, 0, 5),
		arrives(3, 1, 6, 2, 0, 6),
		finds(4, trace.Probe, 1, anyone, anyTag, 6, 6), finds(4, trace.Probe, 1, anyone, anyTag, 6, 6),
		finds(5, trace.Probe, 0, anyone, anyTag, 1, 3), finds(5, trace.Mprobe, 0, 3, 0, 1, 3), arrives(5, 0, 3, 0, 8, 7),
		finds(6, trace.Mprobe, 0, 4, 1, 5, 4),
		finds(7, trace.Probe, 0, anyone, 9, trace.None, 0),
		finds(8, trace.Mprobe, 0, 9, 0, trace.None, 0),
	}, r.events)
	assert.Nil(t, r.fault)
	assert.Equal(t, []int{1, 0}, []int{r.comms[0].anyTag.served, r.comms[0].byTag[0].served})
	assert.EqualValues(t, 2*(2+len(r.events)), under.watchdog.calls.Load(), "each call on the two engines is watched")
}

func TestARunStopsAtItsFirstFault(t *testing.T) {
	for steps, want := range map[string]fault{
		"send 1 size=-1 followers=1": {cannotBeChecked, "The engine refused a message: bad size -1: a message's size is 0 or more."},
		"receive 0 tag=-2": {choosesWrongly,
			"The engine let through an answer that MPI's rules forbid (error: bad tag -2: want 0 to 2147483647, or AnyTag)."},
		"receive * refill":       {choosesWrongly, "Choose returned source 7, which has no message waiting with tag 0."},
		"probe+receive * tag=*":  {choosesWrongly, "Choose returned source 7, which has no message waiting with any tag."},
		"send 5, receive 0":      {cannotBeChecked, "Shares.Weight(5) is 0: want 1 or more."},
		"send 1 size=5, send 2 ": {cannotBeChecked, "Shares.Cost(5) is 0: want 1 or more."},
	} {
		notFor5 := func(n int) int { return 5 - n }
		r := newTrial(script("7"), Promises{Shares: &Shares{Weight: notFor5, Cost: notFor5}}).play("send 0; 3: " + steps + "; send 3")
		assert.Equal(t, &want, r.fault)
		assert.Equal(t, parse("send 0; "+steps), r.program)
		assert.Len(t, r.events, 2, steps)
	}
}

func TestTheModelAllowsOnlyWhatMPIDoes(t *testing.T) {
	c := &newTrial(script("0"), Promises{}).play("send 0, send 0, send 0 tag=1, send 1 tag=1").comms[0]
	oldest, second := c.byTag[0].bySource[0].head(), c.byTag[0].bySource[0].last.message
	tagged, other := c.byTag[1].bySource[0].head(), c.byTag[1].bySource[1].head()
	for ask, want := range map[[2]int][]*message{
		{0, 0}: {oldest}, {0, 1}: {tagged}, {0, match.AnyTag}: {oldest}, {1, 0}: {nil},
		{match.AnySource, 0}: {oldest}, {match.AnySource, 1}: {tagged, other}, {match.AnySource, match.AnyTag}: {oldest, other},
		{match.AnySource, 2}: {nil},
	} {
		for i, m := range []*message{oldest, second, tagged, other, nil} {
			assert.Equal(t, slices.Contains(want, m), c.pattern(ask[1]).allows(ask[0], m), "message %d for %v", i, ask)
		}
	}
}

func TestTheModelHoldsWhatTheEngineDoes(t *testing.T) {
	promises := Promises{Groups: [][]int{{0, 2}, {1}}}
	g, under := newGenerator(promises, config{seed: 1, ranks: 16, maxSize: 100}, 0), newTrial(policies.RoundRobin(), promises)
	for range 40 {
		r := under.run(g.short(tinyPrograms, []int{0}), 0, nil)
		require.Nil(t, r.fault)
		c := &r.comms[0]
		for _, p := range c.patterns {
			inPattern, inGroup, senders := 0, map[*group]int{}, map[*group]int{}
			for _, q := range p.queues {
				var want, forward, back []int64
				for env, m := range c.engine.Unexpected(q.source) {
					if p.tag == match.AnyTag || p.tag == env.Tag {
						want = append(want, m.id)
					}
				}
				for at := q.first; at != nil; at = at.newer {
					forward = append(forward, at.message.id)
				}
				for at := q.last; at != nil; at = at.older {
					back = append(back, at.message.id)
				}
				slices.Reverse(back)
				require.True(t, slices.Equal(want, forward) && slices.Equal(want, back), "%v, %v, %v", want, forward, back)
				require.Equal(t, [2]int{len(want), under.group(q.source)}, [2]int{q.messages, q.group.number})
				inPattern += len(want)
				inGroup[q.group] += len(want)
				senders[q.group]++
			}
			require.Equal(t, [2]int{inPattern, len(senders)}, [2]int{p.messages, len(p.groups)})
			for i, g := range p.groups {
				require.Equal(t, [3]int{i, inGroup[g], senders[g]}, [3]int{g.position, g.messages, g.senders})
			}
		}
	}
}

func TestALongLoopRunsOnWhileItMakesThingsWorseAndHasWorkLeft(t *testing.T) {
	const worse = "24: receive * refill" // each lap is two operations
	for name, c := range map[string]struct {
		loops                string
		answers              script
		overtime, laps, left int
	}{
		"too little to double":    {worse, "0", 47, 24, 47},
		"just enough":             {worse, "0", 48, 48, 0},
		"nearly enough for two":   {worse, "0", 143, 48, 95},
		"enough for two":          {worse, "0", 144, 96, 0},
		"a short loop":            {"23: receive * refill", "0", 999, 23, 999},
		"worst in its first half": {worse, "0x12 1", 48, 24, 48},
		"worst in its second":     {worse, "0x13 1", 48, 48, 0},
		"no worse once doubled":   {worse, "0x24 1", 999, 48, 951},
		"after a worse loop":      {"100: receive * refill; receive 1 refill; " + worse, "0", 48, 48, 0},
	} {
		r := newTrial(c.answers, Promises{MaxBypass: always(maxBound)}).run(parse("send 0, send 1; "+c.loops), c.overtime, nil)
		assert.Equal(t, [2]int{c.laps, c.left}, [2]int{r.program[len(r.program)-1].laps, r.overtime}, name)
	}
}

func TestWorkAllowsForCrowdsAndLargeMessages(t *testing.T) {
	for _, c := range []struct {
		promises Promises
		program  string
		want     int
	}{
		{Promises{}, "send 0 followers=6, probe *", 8},
		{Promises{}, "send 0 followers=7, probe *", 9 + 1},
		{Promises{}, "send 0 followers=7 size=65536, probe 0", 9},
		{Promises{}, "send 0 size=65536, probe *", 2 + 2},
		{Promises{Shares: &Shares{}}, "send 0 followers=14, receive *", 16 + 1},
		{Promises{Shares: &Shares{}}, "send 0 followers=15, receive *", 17 + 2 + 1},
	} {
		assert.Equal(t, c.want, newTrial(script("0"), c.promises).play(c.program).work, c.program)
	}
}

func TestALongRunReusesItsMessagesAndEvents(t *testing.T) {
	under, spare := newTrial(script("0"), Promises{}), make([]event, 5, 4096)
	allocations := func(laps int) float64 {
		p := parse(fmt.Sprintf("send 0; %d: receive * refill", laps))
		return testing.AllocsPerRun(5, func() { under.run(p, 0, spare) })
	}
	assert.InDelta(t, allocations(10), allocations(1000), 50)
	assert.Same(t, &spare[0], &under.run(parse("send 0"), 0, spare).events[0])

	// Without a spare, room for events triples.
	for laps, room := range map[int]int{1: 64, 40: 3 * 64} {
		assert.InEpsilon(t, room, cap(under.play(fmt.Sprintf("send 0; %d: receive * refill", laps)).events), 0.25)
	}
}
