package pml_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// logOf runs a job of three in virtual time, from half a second before the first look. It returns what
// the ranks had logged when they closed, timed from their start.
func logOf(t *testing.T, run func(t *testing.T, w *pml.World, c []*pml.Comm), options ...pml.Option) (text string) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		start := time.Now()
		handler := slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Duration("at", a.Value.Time().Sub(start))
			}
			return a
		}})
		w := must(pml.NewLocal(3, append(options, pml.WithLogger(slog.New(handler)))...))
		time.Sleep(time.Second / 2)
		run(t, w, []*pml.Comm{w.Comm(0), w.Comm(1), w.Comm(2)})
		require.NoError(t, w.Close())
		text = out.String()
	})
	return text
}

func TestALostPeerIsLoggedOnceAndAsSoonAsItIsKnown(t *testing.T) {
	assert.Equal(t, `at=500ms level=ERROR msg="peer lost" rank=0 peer=2 cause="it crashed"
at=2s level=ERROR msg="peer lost" rank=1 peer=2 cause="it crashed"
`, logOf(t, func(t *testing.T, w *pml.World, c []*pml.Comm) {
		sendFrom(t, c, 1, 2)
		require.NoError(t, w.Crash(2))
		time.Sleep(time.Second)
		_, _, _ = c[1].Iprobe(2, 0)
		time.Sleep(time.Minute)
		require.NoError(t, c[1].Endpoint().Close())
		time.Sleep(time.Minute)
	}))

	assert.Equal(t, `at=500ms level=ERROR msg="peer lost" rank=0 peer=2 cause="it crashed"
`, logOf(t, func(t *testing.T, w *pml.World, c []*pml.Comm) {
		require.NoError(t, w.Crash(2))
		_, _, _ = c[0].Iprobe(2, 0)
		require.NoError(t, c[0].Endpoint().Close())
	}), "learned after the last look")
}

func TestBackpressureIsLoggedOnlyIfItLasts(t *testing.T) {
	assert.Equal(t, `at=4s level=WARN msg=backpressure rank=1 peer=0 held=5
at=5s level=INFO msg="backpressure ended" rank=1 peer=0
at=7s level=WARN msg=backpressure rank=1 peer=0 held=1
at=10s level=INFO msg="backpressure ended" rank=1 peer=0
`, logOf(t, func(t *testing.T, _ *pml.World, c []*pml.Comm) {
		own := dupAll(t, c)
		own[1].Reserve()
		flood := func(shared, reserved int, lasts time.Duration) {
			comms := append(slices.Repeat([][]*pml.Comm{c}, shared), slices.Repeat([][]*pml.Comm{own}, reserved)...)
			for _, comm := range comms {
				must(comm[1].Isend(0, 0, nil))
			}
			time.Sleep(lasts)
			for _, comm := range comms {
				must(comm[0].Recv(t.Context(), 1, 0, nil))
			}
			time.Sleep(time.Second)
		}
		flood(3, 0, time.Second) // there is room for two
		flood(4, 19, 2*time.Second)
		flood(3, 0, 4*time.Second)
	}, pml.WithLimits(pml.Limits{ReserveEnvelopes: 1, PoolEnvelopes: 1})))
}

func TestASenderThatIsPassedOverIsLoggedOnceUntilItIsServed(t *testing.T) {
	const line = ` level=WARN msg="sender passed over" rank=1 peer=0 comm=0.1.2 name=back policy=lowest-rank times=`
	assert.Equal(t, "at=2s"+line+"31\nat=5s"+line+"40\n", logOf(t, func(t *testing.T, _ *pml.World, world []*pml.Comm) {
		c := backwards(t, world)
		c[1].SetName("back")
		passOver := func(times int) {
			for range times {
				must(c[2].Isend(1, 0, nil))
				must(c[1].Recv(t.Context(), pml.AnySource, 0, nil))
			}
			time.Sleep(time.Second)
		}
		must(c[0].Isend(1, 0, nil))
		passOver(30)
		passOver(1)
		passOver(1)
		must(c[1].Recv(t.Context(), pml.AnySource, 0, nil))
		passOver(0)
		must(c[0].Isend(1, 0, nil))
		passOver(40)
	}, pml.WithPolicy(policies.LowestRank())))
}
