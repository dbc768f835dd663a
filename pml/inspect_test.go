package pml_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// hungWorld runs f on each rank until the test ends, and returns once so many goroutines are blocked.
func hungWorld(t *testing.T, size, blocked int, f func(ctx context.Context, c *pml.Comm)) *pml.World {
	w, err := pml.NewLocal(size)
	require.NoError(t, err)
	var ranks sync.WaitGroup
	t.Cleanup(func() { ranks.Wait(); _ = w.Close() })
	for rank := range size {
		ranks.Go(func() { f(t.Context(), w.Comm(rank)) })
	}
	for n := 0; n != blocked; {
		time.Sleep(20 * time.Millisecond)
		n = 0
		for rank := range size {
			n += w.Comm(rank).Endpoint().Counters().Blocked
		}
	}
	return w
}

func inspectWorld(t *testing.T, w *pml.World) pml.Report {
	report, err := w.Inspect(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, report.Findings, "%v", report)
	return report
}

func TestInspectFindsADeadlockInEachKindOfWait(t *testing.T) {
	report := inspectWorld(t, hungWorld(t, 256, 256, func(ctx context.Context, c *pml.Comm) {
		next := (c.Rank() + 1) % 5
		switch c.Rank() {
		case 0:
			_ = c.Ssend(ctx, next, 1, nil)
		case 1:
			a, _ := c.Irecv(next, 2, nil)
			b, _ := c.Irecv(next, 3, nil)
			_, _, _ = pml.WaitAny(ctx, a, b)
		case 2:
			r, _ := c.Irecv(next, 4, nil)
			_, _, _ = pml.NewRequestSet(r).Wait(ctx)
		case 3:
			_, _ = c.Mprobe(ctx, next, 5)
		case 4:
			_, _ = c.Probe(ctx, next, pml.AnyTag)
		default:
			_ = c.Barrier(ctx)
		}
	}))
	assert.Equal(t, []int{0, 1, 2, 3, 4}, report.Findings[0].Ranks)
	assert.Regexp(t, `^deadlock: ranks 0-4 wait for each other, and only a timer or a signal could end that
  rank 0 in synchronous send of 0 bytes to rank 1, tag 1, .*
  rank 1 in recv from rank 2, tag 2, .* or recv from rank 2, tag 3, .*
  rank 2 in recv from rank 3, tag 4, .*
  rank 3 in matched probe from rank 4, tag 5, .*
  rank 4 in probe from rank 0, any tag, .*
(.*\n)*waiting: ranks 5-255 in barrier, .*, which ranks 0-4 have not entered`, report.String())
}

func TestInspectOnlySuspectsWhatAnotherGoroutineCouldEnd(t *testing.T) {
	report := inspectWorld(t, hungWorld(t, 3, 2, func(ctx context.Context, c *pml.Comm) {
		if c.Rank() == 2 {
			<-ctx.Done()
		}
		_, _ = c.Recv(ctx, 1-c.Rank(), 0, nil)
	}))
	assert.Regexp(t, `^cycle: ranks 0, 1 wait for each other, but that may not last
  rank 0 in recv from rank 1, tag 0, on the world communicator \(\S+ or more\)
  rank 1 in recv from rank 0, tag 0, on the world communicator \(\S+ or more\)
  each of ranks 0, 1 could be used by another goroutine of the process: .*
3 ranks: 2 blocked, 1 outside the library. No message has moved for at least \S+
$`, report.String())
}

func TestAGoroutineThatWaitsInAnotherWorldMayYetEndACycle(t *testing.T) {
	wait := func(ctx context.Context, c *pml.Comm) { _, _ = c.Recv(ctx, c.Size()-1-c.Rank(), 0, nil) }
	hungWorld(t, 1, 1, wait)
	assert.Contains(t, inspectWorld(t, hungWorld(t, 2, 2, wait)).Findings[0].Details, "each of ranks 0, 1 has other goroutines in the library")
}

func TestAReportOfNothingIsNotAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := must(pml.NewLocal(1))
		defer w.Close()
		assert.JSONEq(t, `{"summary": "1 rank: 1 outside the library. No message has moved for at least 200ms.", "findings": []}`,
			string(must(json.Marshal(must(w.Inspect(t.Context()))))))

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		report, err := w.Inspect(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Zero(t, report)
	})
}

func TestALongNameIsCutBetweenCharacters(t *testing.T) {
	c, start := jobtest.Local(t, 1)[0], strings.Repeat("x", 127)
	for name, want := range map[string]string{start + "yz": start + "y", start + "é": start} {
		c.SetName(name)
		assert.Equal(t, want, c.Snapshot().Name)
	}
}

func TestOnlyTheDeadlineOfTheWholeJobLeavesACycleADeadlock(t *testing.T) {
	job, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	w := hungWorld(t, 2, 2, func(_ context.Context, c *pml.Comm) { _, _ = c.Recv(job, 1-c.Rank(), 0, nil) })
	assert.Equal(t, "cycle", inspectWorld(t, w).Findings[0].Kind)
	report, err := w.Inspect(job)
	require.NoError(t, err)
	assert.Contains(t, report.String(), "deadlock:")
}

func TestCountersSeeEveryKindOfMessageOnce(t *testing.T) {
	for name, c := range map[string][]*pml.Comm{"local": jobtest.Local(t, 2), "tcp": jobtest.TCP(t, 2)} {
		var want uint64
		for _, size := range []int{0, 100, 1 << 20} {
			for src := range c {
				for _, send := range []func(int, int, []byte) (*pml.Request, error){c[src].Isend, c[src].Issend} {
					early, err := c[0].Irecv(src, 0, make([]byte, size))
					require.NoError(t, err)
					first, err := send(0, 0, make([]byte, size))
					require.NoError(t, err)
					second, err := send(0, 0, make([]byte, size))
					require.NoError(t, err)
					late, err := c[0].Mprobe(t.Context(), src, 0)
					require.NoError(t, err)
					_, err = late.Recv(t.Context(), make([]byte, size))
					require.NoError(t, err)
					require.NoError(t, pml.WaitAll(t.Context(), early, first, second))
					want += 2
				}
			}
		}
		assert.Equal(t, pml.Counters{Sent: want / 2, Received: want}, c[0].Endpoint().Counters(), name)
		assert.Equal(t, pml.Counters{Sent: want / 2}, c[1].Endpoint().Counters(), name)
	}
}

func TestAViewNamesSendersAsTheWorldDoes(t *testing.T) {
	w := hungWorld(t, 3, 3, func(ctx context.Context, c *pml.Comm) {
		reversed, err := c.Split(ctx, 0, -c.Rank(), nil)
		if !assert.NoError(t, err) {
			return
		}
		if c.Rank() == 0 {
			assert.NoError(t, reversed.Send(ctx, 1, 8, nil))
		}
		_, _ = reversed.Recv(ctx, 2, 7, nil)
	})
	assert.Regexp(t, "mismatch: rank 1 waits for tag 7 from rank 0 .* tag 8 from rank 0 ", inspectWorld(t, w).String())
}

func TestInspectChangesNoAnswer(t *testing.T) {
	order := func(inspected bool) (sources []int) {
		synctest.Test(t, func(t *testing.T) {
			w, err := pml.NewLocal(4, pml.WithPolicy(policies.SharedCursor())) // whose every answer moves its cursor
			require.NoError(t, err)
			defer w.Close()
			for i := range 9 {
				require.NoError(t, w.Comm(1+i%3).Send(t.Context(), 0, 0, nil))
			}
			for range 9 {
				if inspected {
					_, err = w.Inspect(t.Context())
					require.NoError(t, err)
				}
				st, err := w.Comm(0).Recv(t.Context(), pml.AnySource, 0, nil)
				require.NoError(t, err)
				sources = append(sources, st.Source)
			}
		})
		return sources
	}
	assert.Equal(t, order(false), order(true))
}

func TestSnapshotsCanBeJoined(t *testing.T) {
	w := hungWorld(t, 4, 4, func(ctx context.Context, c *pml.Comm) {
		half, err := c.Split(ctx, c.Rank()%2, -c.Rank(), nil)
		if !assert.NoError(t, err) {
			return
		}
		if half.SetName("half"); half.Rank() == 0 {
			_ = half.Barrier(ctx)
		} else {
			_ = half.Send(ctx, 0, 6, make([]byte, 1<<20))
		}
	})
	var s [4]pml.Snapshot
	require.Eventually(t, func() bool {
		for rank := range s {
			if s[rank] = w.Comm(rank).Endpoint().Snapshot(); len(s[rank].Comms) < 2 || len(s[rank].Operations) == 0 || s[rank].Operations[0].Waited == 0 {
				return false
			}
		}
		return true
	}, time.Minute, time.Millisecond)
	odd := s[1].Comms[1]
	assert.Equal(t, odd.ID, s[3].Comms[1].ID)
	assert.NotEqual(t, odd.ID, s[0].Comms[1].ID)
	assert.Equal(t, "half", odd.Name)
	assert.Equal(t, []int{3, 1}, odd.Members)
	w.Comm(0).SetName("all")
	ended, end := context.WithCancel(t.Context())
	end()
	assert.ErrorContains(t, w.Comm(0).Send(ended, 1, 0, nil), ` on communicator "all": `)
	assert.Equal(t, []int{0, 1}, []int{odd.Collectives, s[3].Comms[1].Collectives})
	s[1].Operations[0].Waited, s[3].Operations[0].Waited = 0, 0
	assert.Equal(t, []pml.Operation{{Call: "send", Stage: "announced", Comm: odd.ID, Peer: 3, Tag: 6, Size: 1 << 20, Blocked: true}}, s[1].Operations)
	assert.Equal(t, []pml.Operation{{Call: "barrier", Stage: "collective", Comm: odd.ID, Peer: -1, Blocked: true}}, s[3].Operations)
}

func TestCountersAndLogsFollowAFloodAndACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		limits := pml.Limits{ReserveEnvelopes: 50, PoolEnvelopes: 50}
		w, err := pml.NewLocal(3, pml.WithPolicy(policies.LowestRank()), pml.WithLimits(limits), pml.WithLogger(slog.New(slog.NewJSONHandler(&out, nil))))
		require.NoError(t, err)
		counters := func(rank int) pml.Counters { return w.Comm(rank).Endpoint().Counters() }
		take := func(n int) {
			for range n {
				_, err := w.Comm(0).Recv(t.Context(), pml.AnySource, 0, nil)
				require.NoError(t, err)
			}
			time.Sleep(5500 * time.Millisecond)
		}
		require.NoError(t, w.Comm(2).Ssend(t.Context(), pml.ProcNull, 0, nil))
		_, err = w.Comm(2).Issend(0, 0, nil)
		require.NoError(t, err)
		for range 300 {
			_, err = w.Comm(1).Isend(0, 0, nil)
			require.NoError(t, err)
		}
		take(40)
		sent := counters(1).Sent
		assert.Equal(t, pml.Counters{Sent: sent, Held: 300 - int(sent)}, counters(1))
		assert.Less(t, int(sent), 300)
		assert.Equal(t, pml.Counters{Received: 40, Unexpected: int(sent) + 1 - 40, MaxBypass: 40}, counters(0))
		take(261)
		assert.Equal(t, pml.Counters{Sent: 1}, counters(2))
		require.NoError(t, w.Crash(2))
		require.NoError(t, w.Comm(1).Endpoint().Close())
		assert.Equal(t, pml.Counters{Received: 301, PeersLost: 1}, counters(0))
		require.NoError(t, w.Close())

		type line struct {
			Msg        string
			Rank, Peer int
		}
		var lines []line
		for text := range strings.Lines(out.String()) {
			var l line
			require.NoError(t, json.Unmarshal([]byte(text), &l))
			if l != (line{"peer lost", 1, 2}) { // which need not hear of a rank that it never talked to
				lines = append(lines, l)
			}
		}
		assert.Equal(t, []line{{"sender passed over", 0, 2}, {"backpressure", 1, 0}, {"backpressure ended", 1, 0}, {"peer lost", 0, 2}}, lines)
	})
}

func TestAMessageOnItsWayIsNoDeadlock(t *testing.T) {
	network := jobtest.NewNetwork(t, 2, jobtest.Fixed(0))
	c := network.Comms
	network.HoldLink(0, 1)
	require.NoError(t, c[0].Send(t.Context(), 1, 0, nil))
	var ranks sync.WaitGroup
	t.Cleanup(ranks.Wait)
	for rank := range c {
		ranks.Go(func() { _, _ = c[rank].Recv(t.Context(), 1-rank, 0, nil) })
	}
	look := func() (l inspect.Look) {
		for rank := range c {
			require.Eventually(t, func() bool { return c[rank].Endpoint().Counters().Blocked == 1 }, time.Minute, time.Millisecond)
			v := inspect.EndpointOf(c[rank].Endpoint()).View(time.Time{})
			v.Goroutines, l.Views = &inspect.Goroutines{Blocked: 1}, append(l.Views, v)
		}
		return l
	}
	report := inspect.Analyze(look(), look())
	assert.Equal(t, inspect.Undelivered, report.Findings[0].Kind, "%v", report)
}
