package fairness_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// These jobs are given no policy, so they also hold that round-robin is the default.

func TestEachPatternHasItsOwnCursor(t *testing.T) {
	inEachMode(t, 3, nil, func(t *testing.T, j *job, m mode) {
		j.send(1, 1, 3, 2, 3, 2, 1)
		j.send(2, 1, 3, 2, 3, 2, 1)
		assert.Equal(t, []int{1, 2}, m.order(j, 1, 2))
		assert.Equal(t, []int{1}, m.order(j, 2, 1))
		assert.Equal(t, []int{3}, m.order(j, pml.AnyTag, 1), "the oldest of ranks 1 and 2 were taken")
		assert.Equal(t, []int{1, 2}, m.order(j, 1, 2), "and now rank 3's")
		assert.Equal(t, []int{2, 3, 1}, m.order(j, 2, 3))
	})
}

func TestCursorStartsOnTheFirstArrivalForItsPattern(t *testing.T) {
	inEachMode(t, 3, nil, func(t *testing.T, j *job, m mode) {
		j.send(9, 3)
		j.send(1, 2)
		require.Equal(t, []int{2}, m.order(j, 1, 1))
		j.send(1, 2, 1, 3)
		assert.Equal(t, []int{2, 3, 1}, m.order(j, 1, 3), "neither rank 0 nor the last burst's cursor")
	})
}

func TestProbesRepeatTheirAnswerAndCountAsOneChoice(t *testing.T) {
	inEachMode(t, 5, nil, func(t *testing.T, j *job, m mode) {
		j.send(1, 4, 5)
		for _, newcomer := range []int{3, 2, 1, 4, 5} {
			require.Equal(t, 4, j.probe(1))
			j.send(1, newcomer)
		}
		assert.Equal(t, 4, m.receive(j, 1).Source)
		assert.Equal(t, 1, j.figures().MaxBypass)
		assert.Equal(t, []int{5, 1, 2, 3, 4, 5}, m.order(j, 1, 6))
	})
}

func TestBlockedProbeLeavesTheCursorOnItsAnswer(t *testing.T) {
	inEachMode(t, 5, nil, func(t *testing.T, j *job, m mode) {
		first, second := j.blockProbe(1), j.blockProbe(1)
		j.send(1, 4, 1, 2, 5)
		assert.Equal(t, 4, first().Source)
		assert.Equal(t, 4, second().Source)
		assert.Equal(t, []int{4, 5, 1, 2}, m.order(j, 1, 4))
	})
}

func TestCursorMovesWhenItsMessageIsTakenByWhateverReceive(t *testing.T) {
	for name, ask := range map[string]struct{ source, tag int }{
		"its source and tag":  {2, 1},
		"its source, any tag": {2, pml.AnyTag},
		"any source, any tag": {pml.AnySource, pml.AnyTag},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3, nil)
			j.send(1, 2, 2, 3)
			require.Equal(t, 2, j.probe(1))
			require.Equal(t, 2, j.recv(ask.source, ask.tag).Source)
			assert.Equal(t, 3, j.probe(1))
		})
	}
}

func TestCursorStaysWhenAnyOtherMessageIsTaken(t *testing.T) {
	j := newJob(t, 3, nil)
	j.send(1, 2, 3, 3)
	j.send(2, 2)
	stays := func(why string) {
		assert.Equal(t, 2, j.probe(1), why)
		assert.Equal(t, 2, j.probe(pml.AnyTag), why)
	}
	stays("at first")
	j.send(1, 1, 1)
	j.recv(1, 1)
	stays("a lower rank's")
	j.recv(3, 1)
	stays("a higher rank's")
	j.recv(2, 2)
	stays("its own source's, but not the oldest")
}

func TestCommunicatorsShareNoCursor(t *testing.T) {
	j := newJob(t, 2, nil)
	var dups []*pml.Comm
	var requests []*pml.Request
	for rank := range 3 {
		dup, request, err := j.world.Comm(rank).Idup(nil)
		require.NoError(t, err)
		dups, requests = append(dups, dup), append(requests, request)
	}
	require.NoError(t, pml.WaitAll(j.ctx, requests...))
	for _, source := range []int{1, 1, 2, 2} {
		j.send(0, source)
		require.NoError(t, dups[source].Send(j.ctx, 0, 0, nil))
	}
	for _, want := range []int{1, 2, 1, 2} {
		assert.Equal(t, want, j.recv(pml.AnySource, 0).Source)
		assert.Equal(t, want, j.must(dups[0].Recv(j.ctx, pml.AnySource, 0, nil)).Source)
	}
}
