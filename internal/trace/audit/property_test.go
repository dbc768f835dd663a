package audit

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// The command line can still override these.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
}

const comms = 2

// drawProgram draws operations without ids or answers: a start, and a loop.
func drawProgram(t *rapid.T) []trace.Op {
	op := rapid.Custom(func(t *rapid.T) trace.Op {
		kind := rapid.SampledFrom([]trace.Kind{
			trace.Arrive, trace.Post, trace.Arrive, trace.Probe, trace.Arrive, trace.Mprobe, trace.Cancel,
		}).Draw(t, "kind")
		sources, tags := []int{wild, 0, wild, 1, 2, 70}, []int{0, wild, 1, 2}
		if kind == trace.Arrive {
			sources, tags = []int{0, 1, 2, 70}, []int{0, 1, 2}
		}
		return trace.Op{
			Kind:   kind,
			Comm:   rapid.SampledFrom([]int{0, 0, 0, comms - 1}).Draw(t, "comm"),
			Source: rapid.SampledFrom(sources).Draw(t, "source"),
			Tag:    rapid.SampledFrom(tags).Draw(t, "tag"),
			ID:     rapid.Int64Range(0, 5).Draw(t, "receives back"),
		}
	})
	loop := slices.Repeat(rapid.SliceOfN(op, 4, 16).Draw(t, "loop"), rapid.IntRange(1, 20).Draw(t, "turns"))
	return append(rapid.SliceOfN(op, 8, 40).Draw(t, "start"), loop...)
}

// record runs a random program on real engines, and returns its trace.
func record(t *rapid.T) (ops []trace.Op, engines [comms]*match.Engine[int64, int64]) {
	policy := rapid.SampledFrom(policyname.All()).Draw(t, "policy").Policy
	for i := range engines {
		engines[i] = match.New[int64, int64](policy)
	}
	var cancels []func() (int64, bool)
	for i, op := range drawProgram(t) {
		var found bool
		var err error
		switch engine := engines[op.Comm]; op.Kind {
		case trace.Arrive:
			op.ID = int64(i)
			op.Match, found, err = engine.Arrive(match.Envelope{Source: op.Source, Tag: op.Tag}, op.ID)
		case trace.Probe:
			op.Match, _, found, err = engine.Probe(op.Source, op.Tag)
		case trace.Mprobe:
			op.Match, _, found, err = engine.Take(op.Source, op.Tag)
		case trace.Post:
			var ticket match.Ticket[int64, int64]
			op.ID = int64(len(cancels))
			op.Match, _, ticket, err = engine.Post(op.Source, op.Tag, op.ID)
			found = !ticket.Posted()
			cancels = append(cancels, func() (int64, bool) { return engine.Cancel(ticket) })
		case trace.Cancel:
			if op.ID = int64(len(cancels)) - 1 - op.ID; op.ID < 0 {
				continue
			}
			_, op.Cancelled = cancels[op.ID]()
		}
		require.NoError(t, err)
		if !found {
			op.Match = none
		}
		ops = append(ops, op)
	}
	return ops, engines
}

func TestAuditAgreesWithTheEnginesOwnFigures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ops, engines := record(t)
		want := map[int]match.SourceFigures{}
		maxBypass, maxWait := 0, 0
		for _, engine := range engines {
			figures := engine.Figures()
			maxBypass, maxWait = max(maxBypass, figures.MaxBypass), max(maxWait, figures.MaxWait)
			for _, s := range figures.Sources {
				sum := want[s.Source]
				want[s.Source] = match.SourceFigures{
					Served: sum.Served + s.Served, PassedOver: sum.PassedOver + s.PassedOver,
					MaxBypass: max(sum.MaxBypass, s.MaxBypass), MaxWait: max(sum.MaxWait, s.MaxWait),
				}
			}
		}

		report := auditOps(t, ops...)
		got := map[int]match.SourceFigures{}
		for _, s := range report.Sources {
			got[s.Source] = match.SourceFigures{Served: s.Served, PassedOver: s.PassedOver, MaxBypass: s.MaxBypass, MaxWait: s.MaxWait}
		}
		require.Empty(t, report.Findings)
		require.Equal(t, want, got)
		require.Equal(t, maxBypass, report.MaxBypass)
		require.Equal(t, maxWait, report.MaxWait)
	})
}

func TestAuditAgreesWithPlainListsOnEditedTraces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ops, _ := record(t)
		if len(ops) == 0 {
			t.Skip("nothing to edit")
		}
		for range rapid.IntRange(1, 5).Draw(t, "edits") {
			op := &ops[len(ops)-1-rapid.IntRange(0, len(ops)-1).Draw(t, "lines from the end")]
			op.Cancelled = !op.Cancelled
			op.Match = max(none, op.Match+rapid.Int64Range(-10, 10).Draw(t, "shift"))
		}
		require.Equal(t, illegalByPlainLists(ops), auditOps(t, ops...).Illegal)
	})
}

// illegalByPlainLists is the naive twin of the audit's judgement.
func illegalByPlainLists(ops []trace.Op) (illegal int) {
	var waiting, posted []trace.Op
	fits := func(m, r trace.Op) bool {
		return m.Comm == r.Comm && (r.Source == wild || r.Source == m.Source) && (r.Tag == wild || r.Tag == m.Tag)
	}
	hasID := func(id int64) func(trace.Op) bool { return func(op trace.Op) bool { return op.ID == id } }
	overtakes := func(m, r trace.Op, older []trace.Op) bool {
		return slices.ContainsFunc(older, func(o trace.Op) bool { return o.Source == m.Source && fits(o, r) })
	}
	for _, op := range ops {
		var legal bool
		switch {
		case op.Kind == trace.Cancel:
			legal = op.Cancelled == slices.ContainsFunc(posted, hasID(op.ID))
			if op.Cancelled {
				posted = slices.DeleteFunc(posted, hasID(op.ID))
			}
		case op.Kind == trace.Arrive:
			first := slices.IndexFunc(posted, func(r trace.Op) bool { return fits(op, r) })
			if op.Match == none {
				legal, waiting = first < 0, append(waiting, op)
			} else {
				legal = first >= 0 && posted[first].ID == op.Match && !overtakes(op, posted[first], waiting)
				posted = slices.DeleteFunc(posted, hasID(op.Match))
			}
		case op.Match == none:
			legal = !slices.ContainsFunc(waiting, func(m trace.Op) bool { return fits(m, op) })
			if op.Kind == trace.Post {
				posted = append(posted, op)
			}
		default:
			i := slices.IndexFunc(waiting, hasID(op.Match))
			legal = i >= 0 && fits(waiting[i], op) && !overtakes(waiting[i], op, waiting[:i])
			if op.Kind != trace.Probe {
				waiting = slices.DeleteFunc(waiting, hasID(op.Match))
			}
		}
		if !legal {
			illegal++
		}
	}
	return illegal
}
