package audit

import (
	"bytes"
	"cmp"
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
		"the longer of two waits, which is the first": {just(first, second), 30, slices.Concat(just(mprobe(2, 9, 1)), favour(1, 7, 200, 25), just(mprobe(2, 9, 2))),
			[]Unasked{{Message: 1, Source: 2, Tag: 9, Count: 30, Line: 1, AskedLine: 63}}},
		"the first of two equal waits": {just(first, second), 25, slices.Concat(just(mprobe(2, 9, 1)), favour(1, 7, 200, 25), just(mprobe(2, 9, 2))),
			[]Unasked{{Message: 1, Source: 2, Tag: 9, Count: 25, Line: 1, AskedLine: 53}}},
		"the longer of two waits, which is the second": {just(first, second), 25, slices.Concat(just(mprobe(2, 9, 1)), favour(1, 7, 200, 30), just(mprobe(2, 9, 2))),
			[]Unasked{{Message: 2, Source: 2, Tag: 9, Count: 30, Line: 53, AskedLine: 114}}},
		"a wait to the end, after a longer one": {just(first, second, arrive(3, 2, 9, none)), 30, slices.Concat(just(mprobe(2, 9, 1)), favour(1, 7, 200, 25)),
			[]Unasked{{Message: 2, Source: 2, Tag: 9, Count: 25, Line: 64, Waiting: 2}}},
		"a late arrival, after a long wait": {just(first), 30, slices.Concat(just(mprobe(2, 9, 1), second), favour(1, 7, 200, 2)),
			[]Unasked{{Message: 2, Source: 2, Tag: 9, Count: 2, Line: 63, Waiting: 1}}},
		"a long wait, and a backlog that is asked for": {just(first, second), 30, just(mprobe(2, 9, 1)),
			[]Unasked{{Message: 1, Source: 2, Tag: 9, Count: 30, Line: 1, AskedLine: 63}}},
		"before one that is asked for": {just(first, arrive(2, 2, 8, none), probe(2, 8, 2)), 3, nil,
			[]Unasked{{Message: 1, Source: 2, Tag: 9, Count: 3, Line: 1, Waiting: 1}}},
		"a wait that is short for the senders that come later": {just(first), 29, append(just(mprobe(2, 9, 1)), favour(3, 7, 200, 1)...), nil},
		"a wait that is at their limit":                        {just(first), 30, append(just(mprobe(2, 9, 1)), favour(3, 7, 200, 1)...), nil},
		"overtaken by another tag": {just(first, arrive(2, 2, 8, none)), 30, just(mprobe(2, 8, 2), mprobe(2, 9, 1)),
			[]Unasked{{Message: 1, Source: 2, Tag: 9, Count: 31, Line: 1, AskedLine: 64}}},
		"a long wait, before one that was probed": {just(first, second, arrive(3, 2, 8, none), probe(2, 8, 3), mprobe(2, 9, 1)), 30, just(mprobe(2, 9, 2)),
			[]Unasked{{Message: 2, Source: 2, Tag: 9, Count: 30, Line: 5, AskedLine: 66}}},
		"probed and not taken":       {just(first, probe(2, wild, 1)), 50, nil, nil},
		"next in a backlog":          {just(first, second, mprobe(wild, 9, 1)), 20, nil, nil},
		"one message too many":       {just(first, second, mprobe(2, 9, 1)), 21, nil, []Unasked{{Message: 2, Source: 2, Tag: 9, Count: 21, Line: 3, Waiting: 1}}},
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

func TestASourcesWorstStarvationIsKeptAndTheWorstSourceComesFirst(t *testing.T) {
	ops := slices.Concat(
		just(arrive(1, 5, 7, none), arrive(2, 5, 7, none), arrive(3, 5, 7, none)), favour(1, 7, 100, 2),
		just(mprobe(5, 7, 1)), favour(1, 7, 200, 3), // from line 8
		just(mprobe(5, 7, 2), arrive(4, 4, 7, none), arrive(5, 3, 7, none)), favour(1, 7, 300, 3),
		just(arrive(6, 2, 8, none)), favour(1, 8, 400, 4), // from line 24
	)
	report, err := TraceUnder(Limit{true, 1}, tracefile.Read("test", bytes.NewReader(encode(ops))))
	require.NoError(t, err)
	assert.Equal(t, []Starvation{
		{Delay{Message: 6, Source: 2, Tag: 8, Pattern: 8, Count: 4, Line: 24}, 1},
		{Delay{Message: 2, Source: 5, Tag: 7, Pattern: 7, Count: 3, Line: 8, EndLine: 15}, 1},
		{Delay{Message: 4, Source: 4, Tag: 7, Pattern: 7, Count: 3, Line: 16}, 1},
		{Delay{Message: 5, Source: 3, Tag: 7, Pattern: 7, Count: 3, Line: 17}, 1},
	}, report.Starvations)
}

func TestOfEqualDelaysTheFirstToBeginIsTheWorst(t *testing.T) {
	for _, ends := range [][]trace.Op{{mprobe(2, 7, 1)}, {mprobe(3, 7, 2)}} {
		report := auditOps(t, slices.Concat(just(arrive(1, 2, 7, none), arrive(2, 3, 7, none)), favour(1, 7, 100, 1), ends)...)
		assert.Equal(t, 2, report.WorstBypass.Source)
	}
	report := auditOps(t, slices.Concat(just(arrive(1, 1, 7, none), arrive(2, 2, 7, none), mprobe(wild, wild, 1)), favour(1, 7, 100, 1))...)
	assert.Equal(t, &Delay{Message: 2, Source: 2, Tag: 7, Pattern: 7, Count: 1, Line: 2}, report.WorstBypass, "its own tag's, before that of any tag")
}

func TestALongerDelayIsWorseThanAnEarlierOne(t *testing.T) {
	report := auditOps(t, slices.Concat(just(arrive(1, 2, 8, none), arrive(2, 3, 7, none)), favour(1, 8, 100, 1), favour(1, 7, 200, 2), just(mprobe(3, 7, 2)))...)
	assert.Equal(t, 3, report.WorstBypass.Source)
}

func TestAnAnswerThatDoesNotFitPassesNobodyOver(t *testing.T) {
	report := auditOps(t, arrive(1, 2, 7, none), arrive(2, 1, 7, none), mprobe(wild, 8, 2))
	assert.Equal(t, []int{1, 0}, []int{report.Illegal, report.MaxBypass})
}

// They are kept in maps, so only many of them show that the order is no accident.
func TestEqualStarvationsAndUnaskedMessagesComeInTheOrderOfTheirLines(t *testing.T) {
	var ops []trace.Op
	for i := range 20 {
		ops = append(ops, arrive(int64(2*i), 30-i, 7, none), arrive(int64(2*i+1), 30-i, 9, none))
	}
	report, err := TraceUnder(Limit{Fixed: true}, tracefile.Read("test", bytes.NewReader(encode(append(ops, favour(1, 7, 100, 1)...)))))
	require.NoError(t, err)
	for i := range 20 {
		assert.Equal(t, []int{2*i + 1, 2*i + 2}, []int{report.Starvations[i].Line, report.Unasked[i].Line})
	}
}

func TestTheLongestUnaskedComesFirst(t *testing.T) {
	ops := slices.Concat(just(arrive(1, 2, 9, none)), favour(1, 7, 100, 50), just(mprobe(2, 9, 1)),
		just(arrive(2, 3, 9, none)), favour(1, 7, 200, 60), just(arrive(3, 4, 9, none)))
	var sources []int
	for _, u := range auditOps(t, ops...).Unasked {
		sources = append(sources, u.Source)
	}
	assert.Equal(t, []int{3, 2, 4}, sources)
}

// matched is a receive that takes a message at once, and that the program has yet to collect.
func matched(id int64, source int) []trace.Op {
	return just(arrive(id, source, 0, none), trace.Op{Kind: trace.Post, ID: id, Source: source, Match: id, AwaitsCollect: true})
}

func collect(id int64) []trace.Op { return just(trace.Op{Kind: trace.Collect, ID: id}) }

func TestASourceWaitsFromItsMatchOrItsLastCollectionToItsNext(t *testing.T) {
	pending := just(trace.Op{Kind: trace.Post, ID: 1, Source: 2, Match: none, AwaitsCollect: true})
	others := func(first, n int64) []trace.Op { return favour(1, 7, first, n) }
	for name, c := range map[string]struct {
		ops         [][]trace.Op
		want        *CollectWait
		uncollected int // of source 2
	}{
		"collected at once": {[][]trace.Op{matched(1, 2), collect(1), others(100, 2)}, nil, 0},
		"never collected":   {[][]trace.Op{others(100, 1), matched(1, 2), matched(2, 2), others(200, 2)}, &CollectWait{0, 2, 2, 4, 0}, 2},
		"matched on arrival": {[][]trace.Op{pending, others(100, 1), just(arrive(1, 2, 0, 1)), others(200, 1), collect(1)},
			&CollectWait{0, 2, 1, 4, 7}, 0},
		"the second of a backlog": {[][]trace.Op{matched(1, 2), matched(2, 2), others(100, 1), collect(1), others(200, 2), collect(2)},
			&CollectWait{0, 2, 2, 7, 12}, 0},
		"the first of a backlog": {[][]trace.Op{matched(1, 2), matched(2, 2), others(100, 2), collect(1), others(200, 1)},
			&CollectWait{0, 2, 2, 2, 9}, 1},
		"collected twice":            {[][]trace.Op{matched(1, 2), matched(2, 3), collect(2), collect(2), collect(1)}, &CollectWait{0, 2, 1, 2, 7}, 0},
		"collected before its match": {[][]trace.Op{pending, collect(1), just(arrive(1, 2, 0, 1)), others(100, 2)}, nil, 0},
		"the first of equal waits": {
			[][]trace.Op{matched(1, 2), matched(2, 2), others(100, 1), matched(3, 3), collect(1), collect(3), collect(2)}, &CollectWait{0, 2, 1, 2, 9}, 0},
		"the earlier of equal waits, on two communicators": {[][]trace.Op{
			just(onComm(5, matched(1, 2)[0]), onComm(5, matched(1, 2)[1])), matched(2, 3), others(100, 1), collect(2),
			just(onComm(5, arrive(3, 1, 0, none)), onComm(5, mprobe(1, 0, 3))),
		}, &CollectWait{5, 2, 1, 2, 0}, 1},
		"the longer of two waits, though it began later": {[][]trace.Op{
			just(onComm(5, matched(1, 3)[0]), onComm(5, matched(1, 3)[1])), matched(2, 2), others(100, 2), collect(2),
			just(onComm(5, arrive(3, 1, 0, none)), onComm(5, mprobe(1, 0, 3))),
		}, &CollectWait{0, 2, 2, 4, 9}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			report := auditOps(t, slices.Concat(c.ops...)...)
			assert.Zero(t, report.Illegal)
			assert.Equal(t, c.want, report.WorstCollectWait)
			longest := cmp.Or(c.want, new(CollectWait)).Count
			s := report.Sources[slices.IndexFunc(report.Sources, func(s Source) bool { return s.Source == 2 })]
			assert.Equal(t, []int{longest, longest, c.uncollected}, []int{report.MaxCollectWait, s.MaxCollectWait, s.Uncollected})
		})
	}
}

func TestAReceiveThatIsIllegallyMatchedAgainIsCollectedOnlyOnce(t *testing.T) {
	report := auditOps(t, slices.Concat(matched(1, 2), just(arrive(2, 2, 0, 1)), collect(1))...)
	assert.Equal(t, 1, report.Illegal)
	assert.Zero(t, report.Sources[0].Uncollected)
}

func TestTheAuditKeepsNoQueueForWhatHasGone(t *testing.T) {
	ops := slices.Concat(favour(1, 7, 100, 2), matched(1, 2), collect(1),
		just(post(2, wild, 8, none), arrive(2, 3, 8, 2), post(3, 4, wild, none), cancel(3, true)))
	a := auditor{sent: map[sender]struct{}{}, backlogs: map[sender]*backlog{}}
	for e, err := range tracefile.Read("test", bytes.NewReader(encode(ops))) {
		require.NoError(t, err)
		a.follow(e)
	}
	assert.Equal(t, queues{{}}, a.queues)
	assert.Zero(t, a.posted)
	assert.Empty(t, a.backlogs)
	for _, m := range a.messages {
		assert.Nil(t, m.places)
	}
}
