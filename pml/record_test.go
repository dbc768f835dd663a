package pml_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/audit"
	"github.com/fairmatch/fairmatch/internal/jobtest"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/replay"
	"github.com/fairmatch/fairmatch/internal/tracefile"
	"github.com/fairmatch/fairmatch/pml"
)

// requireTraceHolds requires the trace of an idle rank to be legal, and to
// replay exactly.
func requireTraceHolds(t *testing.T, c *pml.Comm, trace *bytes.Buffer) {
	t.Helper()
	c.Endpoint().Snapshot() // which flushes it
	audited := must(audit.Trace(tracefile.Read("trace", bytes.NewReader(trace.Bytes()))))
	require.Positive(t, audited.Operations)
	require.Zero(t, audited.Illegal, "%+v", audited)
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
	must(dup[0].Irecv(pml.AnySource, 7, buf))
	must(dup[0].Irecv(1, 7, nil)).Cancel()
	must(dup[1].Isend(0, 7, make([]byte, 100)))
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
		`{"op":"post","comm":1,"source":"any","tag":7,"id":2,"match":null}`,
		`{"op":"post","comm":1,"source":1,"tag":7,"id":3,"match":null}`,
		`{"op":"cancel","id":3,"cancelled":true}`,
		`{"op":"arrive","comm":1,"source":1,"tag":7,"id":3,"size":100,"match":2}`,
		``,
	}, "\n"), trace.String())
	requireTraceHolds(t, c[0], &trace)
	require.NoError(t, c[2].Endpoint().Close())
	require.Empty(t, other.String())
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
