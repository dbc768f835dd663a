package audit

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

const (
	wild = trace.Any
	none = trace.None
)

func arrive(id int64, source, tag int, answer int64) trace.Op {
	return trace.Op{Kind: trace.Arrive, ID: id, Source: source, Tag: tag, Match: answer}
}

func post(id int64, source, tag int, answer int64) trace.Op {
	return trace.Op{Kind: trace.Post, ID: id, Source: source, Tag: tag, Match: answer}
}

func probe(source, tag int, answer int64) trace.Op {
	return trace.Op{Kind: trace.Probe, Source: source, Tag: tag, Match: answer}
}

func mprobe(source, tag int, answer int64) trace.Op {
	return trace.Op{Kind: trace.Mprobe, Source: source, Tag: tag, Match: answer}
}

func cancel(id int64, cancelled bool) trace.Op {
	return trace.Op{Kind: trace.Cancel, ID: id, Cancelled: cancelled}
}

func onComm(comm int, op trace.Op) trace.Op {
	op.Comm = comm
	return op
}

func encode(ops []trace.Op) (text []byte) {
	for _, op := range ops {
		text = op.Append(text)
	}
	return text
}

func auditText(t require.TestingT, text []byte) Report {
	report, err := Trace(tracefile.Read("test", bytes.NewReader(text)))
	require.NoError(t, err)
	return report
}

func auditOps(t require.TestingT, ops ...trace.Op) Report { return auditText(t, encode(ops)) }

func told(t *testing.T, r Report) string {
	var out strings.Builder
	require.NoError(t, r.WriteText(&out, "test"))
	return out.String()
}

// Each case goes on after its illegal answer, in a way that is legal only if
// the audit believed that answer.
func TestEachIllegalAnswerIsExplainedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		ops         []trace.Op
		line        int
		kind        Kind
		explanation string
	}{
		"overtaking in one tag": {
			[]trace.Op{arrive(1, 3, 0, none), arrive(2, 3, 0, none), post(1, wild, 0, 2), post(2, 3, 0, 1), probe(wild, wild, none)},
			3, Overtaking, "receive 1 (any source, tag 0, comm 0) got message 2, which overtakes message 1 (source 3, tag 0, comm 0): that one fits too, and arrived first, on line 1",
		},
		"overtaking across tags": {
			[]trace.Op{arrive(1, 3, 0, none), arrive(2, 3, 1, none), probe(3, wild, 2), mprobe(3, 1, 2)},
			3, Overtaking, "probe (source 3, any tag, comm 0) got message 2, which overtakes message 1 (source 3, tag 0, comm 0): that one fits too, and arrived first, on line 1",
		},
		"missed message": {
			[]trace.Op{arrive(1, 3, 0, none), post(1, wild, wild, none), arrive(2, 4, 0, 1)},
			2, MissedMessage, "receive 1 (any source, any tag, comm 0) found nothing, but message 1 (source 3, tag 0, comm 0) fits and has waited since line 1",
		},
		"missed receive": {
			[]trace.Op{post(1, 3, wild, none), arrive(1, 3, 0, none), cancel(1, true), mprobe(3, 0, 1)},
			2, MissedReceive, "message 1 (source 3, tag 0, comm 0) was left waiting, but receive 1 (source 3, any tag, comm 0) fits and has been posted since line 1",
		},
		"later receive": {
			[]trace.Op{post(1, wild, wild, none), post(2, 3, 0, none), arrive(1, 3, 0, 2), arrive(2, 3, 0, 1), arrive(3, 3, 0, none)},
			3, WrongReceive, "message 1 (source 3, tag 0, comm 0) went to receive 2, but receive 1 (any source, any tag, comm 0) fits too, and was posted first, on line 1",
		},
		"message of another communicator": {
			[]trace.Op{onComm(9, arrive(1, 3, 0, none)), mprobe(wild, wild, 1), onComm(9, probe(wild, wild, none))},
			2, Mismatch, "matched probe (any source, any tag, comm 0) got message 1 (source 3, tag 0, comm 9), which does not fit it",
		},
		"receive of another tag": {
			[]trace.Op{post(1, 3, 1, none), arrive(1, 3, 0, 1), cancel(1, false)},
			2, Mismatch, "message 1 (source 3, tag 0, comm 0) went to receive 1 (source 3, tag 1, comm 0), which it does not fit",
		},
		"unknown message": {
			[]trace.Op{post(1, 3, 0, 7), arrive(1, 3, 0, none)},
			1, NotWaiting, "receive 1 (source 3, tag 0, comm 0) got message 7, which has not arrived",
		},
		"message received twice": {
			[]trace.Op{arrive(1, 3, 0, none), mprobe(3, 0, 1), mprobe(3, 0, 1)},
			3, NotWaiting, "matched probe (source 3, tag 0, comm 0) got message 1 (source 3, tag 0, comm 0), which was already received on line 2",
		},
		"unknown receive": {
			[]trace.Op{arrive(1, 3, 0, 7), probe(3, 0, none)},
			1, NotPosted, "message 1 (source 3, tag 0, comm 0) went to receive 7, which has not been posted",
		},
		"cancelled receive": {
			[]trace.Op{post(1, 3, 0, none), cancel(1, true), arrive(1, 3, 0, 1)},
			3, NotPosted, "message 1 (source 3, tag 0, comm 0) went to receive 1 (source 3, tag 0, comm 0), which was already cancelled on line 2",
		},
		"cancel after a match": {
			[]trace.Op{post(1, 3, 0, none), arrive(1, 3, 0, 1), cancel(1, true)},
			3, WrongCancel, "cancel of receive 1 succeeded, but the receive was already matched on line 2",
		},
		"cancel after a match on posting": {
			[]trace.Op{arrive(1, 3, 0, none), post(1, 3, 0, 1), cancel(1, true)},
			3, WrongCancel, "cancel of receive 1 succeeded, but the receive was already matched on line 2",
		},
		"refused cancel": {
			[]trace.Op{post(1, 3, 0, none), cancel(1, false), arrive(1, 3, 0, 1)},
			2, WrongCancel, "cancel of receive 1 failed, but nothing has matched the receive since it was posted on line 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := auditOps(t, c.ops...)
			assert.Equal(t, 1, report.Illegal)
			assert.Equal(t, []Finding{{Line: c.line, Kind: c.kind, Explanation: c.explanation}}, report.Findings)
		})
	}
}

func TestArrivalMayOvertakeAMissedMessage(t *testing.T) {
	report := auditOps(t, arrive(1, 3, 0, none), post(1, wild, wild, none), arrive(2, 3, 1, 1))
	require.Len(t, report.Findings, 2)
	assert.Equal(t, Finding{Line: 3, Kind: Overtaking, Explanation: "message 2 (source 3, tag 1, comm 0) went to receive 1, " +
		"and so overtakes message 1 (source 3, tag 0, comm 0): that one fits too, and arrived first, on line 1"}, report.Findings[1])
}

func TestAPostedReceiveOutlastsOthersWithItsEnvelope(t *testing.T) {
	report := auditOps(t, post(1, 3, 0, none), post(2, 3, 0, none), cancel(1, true), arrive(1, 3, 0, 2))
	assert.Empty(t, report.Findings)
}

func TestOneLostMessageIsExplainedOnce(t *testing.T) {
	ops := []trace.Op{arrive(0, 3, 0, none)}
	for id := int64(1); id <= 50; id++ {
		ops = append(ops, arrive(id, 3, 0, none), mprobe(3, 0, id))
	}
	report := auditOps(t, ops...)
	assert.Equal(t, 50, report.Illegal)
	require.Len(t, report.Findings, 1)
	assert.Contains(t, told(t, report), "(49 later answers left it out in the same way)\n")
}

func TestFindingsAreCappedButAllCounted(t *testing.T) {
	var ops []trace.Op
	for id := range int64(MaxListed + 5) {
		ops = append(ops, probe(1, 1, id))
	}
	report := auditOps(t, ops...)
	assert.Equal(t, MaxListed+5, report.Illegal)
	assert.Len(t, report.Findings, MaxListed)
	assert.Contains(t, told(t, report), "... and 985 more")
}

func TestWaitBeginsWhenAMessageBecomesItsSourcesOldest(t *testing.T) {
	report := auditOps(t,
		arrive(1, 1, 0, none),
		arrive(2, 1, 5, none),
		mprobe(1, 0, 1), // line 3
		arrive(3, 2, 5, none),
		probe(wild, 5, 3),
		probe(wild, 5, 3),
		mprobe(wild, 5, 3), // one choice with the probes
		post(1, 2, 0, none),
		arrive(4, 2, 0, 1), // received, but not a choice
		onComm(1, arrive(5, 2, 0, none)),
		onComm(1, mprobe(wild, wild, 5)), // another communicator's business
		mprobe(1, 5, 2),                  // line 12
	)
	assert.Zero(t, report.Illegal)
	assert.Equal(t, &Delay{Message: 2, Source: 1, Tag: 5, Pattern: wild, Count: 2, Line: 3, EndLine: 12}, report.WorstWait)
	assert.Equal(t, &Delay{Message: 2, Source: 1, Tag: 5, Pattern: 5, Count: 1, Line: 2, EndLine: 12}, report.WorstBypass)
	assert.Equal(t, []Receipt{{3, 1}, {7, 2}, {9, 2}, {11, 2}, {12, 1}}, report.Receipts)
}

func TestManySourcesFitOnAScreen(t *testing.T) {
	var ops []trace.Op
	for source := range 256 {
		ops = append(ops, arrive(int64(source), source, 1, none))
	}
	ops = append(ops, mprobe(2, 1, 2))
	ops = append(ops, favour(2, 1, 256, 3000)...)
	text := told(t, auditOps(t, ops...))
	assert.Contains(t, text, "Starved:      255 sources (0, 1, 3-255)\n")
	assert.Less(t, strings.Count(text, "\n"), 40)
}
