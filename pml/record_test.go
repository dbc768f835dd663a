package pml_test

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/replay"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
	"github.com/fairmatch/fairmatch/pml"
)

// requireTraceHolds requires the trace of an idle rank to be legal, to agree with
// its snapshot, and to replay exactly.
func requireTraceHolds(t *testing.T, c *pml.Comm, trace *bytes.Buffer) {
	t.Helper()
	snapshot := c.Endpoint().Snapshot() // which flushes it
	audited := must(audit.Trace(tracefile.Read("trace", bytes.NewReader(trace.Bytes()))))
	require.Positive(t, audited.Operations)
	require.Zero(t, audited.Illegal, "%+v", audited)
	asFirstRelease := strings.NewReplacer(`"collect"`, `"unknown"`, `"awaits_collect"`, `"unknown"`).Replace(trace.String())
	require.Empty(t, must(audit.Trace(tracefile.Read("trace", strings.NewReader(asFirstRelease)))).Findings)
	if len(snapshot.Comms) > 0 && snapshot.Comms[len(snapshot.Comms)-1].Comm == len(snapshot.Comms)-1 { // none was freed
		want, got := map[int][2]int{}, map[int][2]int{}
		for _, comm := range snapshot.Comms {
			for _, f := range comm.Collection {
				want[f.Source] = [2]int{want[f.Source][0] + f.Uncollected, max(want[f.Source][1], f.MaxCollectWait)}
			}
		}
		maps.DeleteFunc(want, func(_ int, figures [2]int) bool { return figures == [2]int{} })
		for _, s := range audited.Sources {
			if s.Uncollected+s.MaxCollectWait > 0 {
				got[s.Source] = [2]int{s.Uncollected, s.MaxCollectWait}
			}
		}
		require.Equal(t, want, got, "the waits to be collected")
	}
	replayed := must(replay.Trace(tracefile.Read("trace", bytes.NewReader(trace.Bytes())), must(policyname.Parse("round-robin"))))
	require.Zero(t, replayed.Differences, "%+v", replayed)
}

func TestATraceHasEveryMatchingOperationOfItsRank(t *testing.T) {
	var trace, other bytes.Buffer
	ctx := t.Context()
	c := jobtest.Local(t, 3, pml.WithTrace(0, &trace), pml.WithTrace(2, &other))
	dup, buf := dupAll(t, c), make([]byte, large)

	_, _, _ = c[0].Iprobe(pml.AnySource, 5)
	must(c[1].Isend(0, 5, make([]byte, 8)))
	must(c[2].Isend(0, 6, make([]byte, large)))
	must(c[0].Probe(ctx, pml.AnySource, pml.AnyTag))
	must(c[0].Recv(ctx, 1, 5, buf))
	msg, _, _ := c[0].Improbe(2, pml.AnyTag)
	must(msg.Recv(ctx, buf))
	request := must(dup[0].Irecv(pml.AnySource, 7, buf))
	must(dup[0].Irecv(1, 7, nil)).Cancel()
	must(dup[1].Isend(0, 7, make([]byte, 100)))
	must(request.Wait(ctx))
	// None of these is matching at rank 0.
	must(c[0].Recv(ctx, pml.ProcNull, 5, nil))
	must(c[0].Isend(1, 5, nil))
	require.Error(t, errOf(c[0].Irecv(3, 5, nil)))

	require.NoError(t, c[0].Endpoint().Close())
	require.Equal(t, strings.Join([]string{
		`{"op":"probe","comm":0,"source":"any","tag":5,"match":null}`,
		`{"op":"arrive","comm":0,"source":1,"tag":5,"id":1,"size":8,"match":null}`,
		`{"op":"arrive","comm":0,"source":2,"tag":6,"id":2,"size":20000,"match":null}`,
		`{"op":"probe","comm":0,"source":"any","tag":"any","match":1}`,
		`{"op":"post","comm":0,"source":1,"tag":5,"id":1,"match":1}`,
		`{"op":"mprobe","comm":0,"source":2,"tag":"any","match":2}`,
		`{"op":"post","comm":1,"source":"any","tag":7,"id":2,"match":null,"awaits_collect":true}`,
		`{"op":"post","comm":1,"source":1,"tag":7,"id":3,"match":null,"awaits_collect":true}`,
		`{"op":"cancel","id":3,"cancelled":true}`,
		`{"op":"arrive","comm":1,"source":1,"tag":7,"id":3,"size":100,"match":2}`,
		`{"op":"cancel","id":2,"cancelled":false,"collect":true}`,
		``,
	}, "\n"), trace.String())
	requireTraceHolds(t, c[0], &trace)
	require.NoError(t, c[2].Endpoint().Close())
	require.Empty(t, other.String())
}

func TestEveryWayToTakeAMessageCountsInTheWaitToBeCollected(t *testing.T) {
	var trace bytes.Buffer
	ctx := t.Context()
	c := jobtest.Local(t, 3, pml.WithTrace(0, &trace))
	irecv := func() *pml.Request { return must(c[0].Irecv(2, 0, nil)) }
	neglected := must(c[0].Irecv(1, 0, nil))
	sendFrom(t, c, 1)
	irecv().Free() // before its message comes
	sendFrom(t, c, 2)
	for n, take := range []func(){
		func() { must(c[0].Recv(ctx, 2, 0, nil)) },
		func() { must(c[0].Sendrecv(ctx, pml.ProcNull, 0, nil, 2, 0, nil)) },
		func() { must(must(must(c[0].Mprobe(ctx, 2, 0)).Irecv(nil)).Wait(ctx)) },
		func() { _, _, _ = c[0].Improbe(2, 0) },
		func() { must(irecv().Wait(ctx)) },
		func() { _, _, _ = irecv().Test() },
		func() { _, _, _ = pml.WaitAny(ctx, irecv()) },
		func() { must(pml.WaitSome(ctx, irecv())) },
		func() { _ = pml.WaitAll(ctx, irecv()) },
		func() { _, _, _ = pml.NewRequestSet(irecv()).Wait(ctx) },
		func() { irecv().Free() },
	} {
		sendFrom(t, c, 2)
		take()
		require.Equal(t, pml.CollectionFigures{Source: 1, Uncollected: 1, MaxCollectWait: n + 2}, c[0].Snapshot().Collection[0])
		requireTraceHolds(t, c[0], &trace)
	}
	must(neglected.Wait(ctx))
	s := c[0].Snapshot()
	require.Equal(t, []pml.CollectionFigures{{Source: 1, MaxCollectWait: 12}, {Source: 2}}, s.Collection)
	require.Equal(t, []int{0, 12}, []int{s.MaxWait, s.MaxCollectWait})
	requireTraceHolds(t, c[0], &trace)
}

func TestASourceWaitsToBeCollectedFromItsOldestMatchOrItsLastTurn(t *testing.T) {
	ctx, c := t.Context(), jobtest.Local(t, 3)
	matched := func(source int) *pml.Request { sendFrom(t, c, source); return must(c[0].Irecv(source, 0, nil)) }
	pass := func(n int) {
		for range n {
			sendFrom(t, c, 0)
			must(c[0].Recv(ctx, 0, 0, nil))
		}
	}
	pass(9)
	first := matched(2)
	pass(2)
	second := matched(2)
	pass(1)
	must(first.Wait(ctx))
	pass(2)
	require.Equal(t, []pml.CollectionFigures{{Source: 2, Uncollected: 1, MaxCollectWait: 3}}, c[0].Snapshot().Collection)
	pass(2)
	must(second.Wait(ctx))
	second.Free()
	matched(1)
	pass(5)
	s := c[0].Snapshot()
	require.Equal(t, []pml.CollectionFigures{{Source: 1, Uncollected: 1, MaxCollectWait: 5}, {Source: 2, MaxCollectWait: 4}}, s.Collection)
	require.Equal(t, 5, s.MaxCollectWait)
}

func TestCollectionFiguresAreInOrderOfSource(t *testing.T) {
	c := jobtest.Local(t, 20)
	for _, source := range []int{19, 7, 8, 0, 16} {
		sendFrom(t, c, source)
		must(must(c[0].Irecv(source, 0, nil)).Wait(t.Context()))
	}
	require.Equal(t, []pml.CollectionFigures{{Source: 0}, {Source: 7}, {Source: 8}, {Source: 16}, {Source: 19}}, c[0].Snapshot().Collection)
}

func TestAPersistentRequestsMessageIsCollectedOnce(t *testing.T) {
	c := jobtest.Local(t, 2)
	r := must(c[0].RecvInit(1, 0, nil))
	require.NoError(t, r.Start())
	sendFrom(t, c, 1)
	must(r.Wait(t.Context()))
	r.Free()
	require.Equal(t, []pml.CollectionFigures{{Source: 1}}, c[0].Snapshot().Collection)
}

func TestATraceEndsWithTheReceivesThatCloseCancels(t *testing.T) {
	var trace bytes.Buffer
	c := jobtest.Local(t, 2, pml.WithTrace(0, &trace))
	matched := must(c[0].Irecv(1, 0, nil))
	must(c[0].Irecv(1, 1, nil))
	sendFrom(t, c, 1)
	require.NoError(t, c[0].Endpoint().Close())
	must(matched.Wait(t.Context()))
	c[0].Endpoint().Snapshot() // which would flush more
	require.Equal(t, []string{`{"op":"cancel","id":2,"cancelled":true}`}, strings.Fields(trace.String())[3:])
}

type fullDisk struct{}

var errFullDisk = errors.New("disk full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFullDisk }

func TestATraceThatCannotBeWrittenFailsOnlyClose(t *testing.T) {
	w := must(pml.NewLocal(2, pml.WithTrace(1, fullDisk{})))
	for range 2000 {
		require.NoError(t, w.Comm(0).Send(t.Context(), 1, 0, nil))
		must(w.Comm(1).Recv(t.Context(), 0, 0, nil))
	}
	err := w.Close()
	require.ErrorIs(t, err, errFullDisk)
	require.EqualError(t, err, "rank 1: write the trace: disk full")
	require.ErrorIs(t, w.Close(), errFullDisk)
}

func TestAProbeWhosePolicyFailsIsNotInTheTrace(t *testing.T) {
	var trace bytes.Buffer
	c := jobtest.Local(t, 2, pml.WithPolicy(choosesRank(5)), pml.WithTrace(0, &trace))
	sendFrom(t, c, 0, 1)
	require.Error(t, errOf3(c[0].Iprobe(pml.AnySource, 0)))
	require.NoError(t, c[0].Endpoint().Close())
	require.NotContains(t, trace.String(), "probe")
}
