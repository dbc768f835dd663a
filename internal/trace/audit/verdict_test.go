package audit

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

// favour has a source send n messages, with ids from first on, and a wildcard
// take each at once.
func favour(source, tag int, first, n int64) (ops []trace.Op) {
	for id := first; id < first+n; id++ {
		ops = append(ops, arrive(id, source, tag, none), mprobe(wild, tag, id))
	}
	return ops
}

func just(ops ...trace.Op) []trace.Op { return ops }

func TestAMessageReceivedOnTheLastLineMayStillHaveStarved(t *testing.T) {
	report := auditOps(t, slices.Concat(just(arrive(0, 2, 7, none)), favour(1, 7, 1, 1000), just(mprobe(wild, 7, 0)))...)
	assert.Equal(t, []int{2}, report.Starved)
	assert.Equal(t, []Starvation{{Delay{Source: 2, Tag: 7, Pattern: 7, Count: 1000, Line: 1, EndLine: 2002}, 20}}, report.Starvations)
	assert.Empty(t, report.Unasked)
	assert.Contains(t, told(t, report),
		"message 0 (source 2, tag 7, comm 0) was passed over 1,000 times, where the limit is 20; it was received on line 2002\n")
}

func TestServiceOnOneCommunicatorHidesNoStarvationOnAnother(t *testing.T) {
	ops := append(just(arrive(0, 2, 7, none)), favour(1, 7, 1, 21)...)
	// Neither do the other's many senders raise the limit.
	for source := range 50 {
		for _, op := range favour(source, 7, int64(100+10*source), 10) {
			ops = append(ops, onComm(9, op))
		}
	}
	report := auditOps(t, ops...)
	assert.Equal(t, []int{2}, report.Starved)
	assert.Equal(t, []Starvation{{Delay{Source: 2, Tag: 7, Pattern: 7, Count: 21, Line: 1}, 20}}, report.Starvations)
}

func TestTheLimitIsTenTimesAllOfTheSendersOrElseTheUsers(t *testing.T) {
	passedOver := func(n int64) []trace.Op {
		return slices.Concat(just(arrive(0, 2, 7, none)), favour(1, 7, 1, n), just(mprobe(2, 7, 0)), favour(3, 7, 100, 1))
	}
	assert.Empty(t, auditOps(t, passedOver(30)...).Starved)
	assert.Equal(t, []int{2}, auditOps(t, passedOver(31)...).Starved)

	for limit, want := range map[int][]int{0: {2}, 4: {2}, 5: {}} {
		report, err := TraceUnder(Limit{true, limit}, tracefile.Read("test", bytes.NewReader(encode(passedOver(5)))))
		require.NoError(t, err)
		assert.Equal(t, want, report.Starved, limit)
	}
}

func TestArrivalsWithNoReceiveAreUnaskedAndNotStarved(t *testing.T) {
	report := auditOps(t, arrive(1, 1, 0, none), arrive(2, 2, 5, none))
	assert.Empty(t, report.Starved)
	assert.Equal(t, []Unasked{{Message: 1, Source: 1, Line: 1, Waiting: 1}, {Message: 2, Source: 2, Tag: 5, Line: 2, Waiting: 1}}, report.Unasked)
	assert.Contains(t, told(t, report), "waited because nothing asked for them")
}

func TestWhatCountsAsUnasked(t *testing.T) {
	first, second := arrive(1, 2, 9, none), arrive(2, 2, 9, none)
	for name, c := range map[string]struct {
		before  []trace.Op
		traffic int64 // of source 1, with tag 7
		after   []trace.Op
		want    []Unasked
	}{
		"a tag that is never received": {just(first, second), 3, nil, []Unasked{{Message: 1, Source: 2, Tag: 9, Count: 3, Line: 1, Waiting: 2}}},
		"a short wait":                 {just(first), 20, just(mprobe(2, 9, 1)), nil},
		"a long wait": {just(first), 21, just(probe(wild, 9, 1), mprobe(2, 9, 1)),
			[]Unasked{{Message: 1, Source: 2, Tag: 9, Count: 21, Line: 1, AskedLine: 44}}},
		"probed and not taken":       {just(first, probe(2, wild, 1)), 50, nil, nil},
		"next in a backlog":          {just(first, second, mprobe(wild, 9, 1)), 1, nil, nil},
		"one message too many":       {just(first, second, mprobe(2, 9, 1)), 50, nil, []Unasked{{Message: 2, Source: 2, Tag: 9, Count: 50, Line: 3, Waiting: 1}}},
		"behind one that is starved": {just(arrive(1, 2, 7, none), second), 50, nil, []Unasked{{Message: 2, Source: 2, Tag: 9, Count: 50, Line: 2, Waiting: 1}}},
		"asked for with any tag":     {just(arrive(1, 2, 8, none), second, probe(wild, wild, 1)), 50, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			report := auditOps(t, slices.Concat(c.before, favour(1, 7, 100, c.traffic), c.after)...)
			assert.Zero(t, report.Illegal)
			assert.ElementsMatch(t, c.want, report.Unasked)
		})
	}
}
