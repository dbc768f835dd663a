package pml_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// tripwire is a policy that panics when a message with tag 13 has to wait.
type tripwire struct{ match.Scheduler }

func (tripwire) NewScheduler() match.Scheduler { return tripwire{policies.RoundRobin().NewScheduler()} }

func (s tripwire) Open(tag int) match.Chooser {
	if tag == 13 {
		panic("tripped")
	}
	return s.Scheduler.Open(tag)
}

// A rank that stayed locked would hang the deferred Close that every program has,
// and the panic would never be seen.
func TestAPolicysPanicLeavesNoRankLocked(t *testing.T) {
	for name, trip := range map[string]func(*pml.World){
		"in a send to itself": func(w *pml.World) { _, _ = w.Comm(0).Isend(0, 13, nil) },
		"in another's send":   func(w *pml.World) { _, _ = w.Comm(1).Isend(0, 13, nil) },
		"in an announcement":  func(w *pml.World) { _, _ = w.Comm(1).Issend(0, 13, nil) },
		"in a send that flow control held": func(w *pml.World) {
			for _, tag := range []int{1, 1, 1, 13} {
				_, _ = w.Comm(1).Isend(0, tag, nil)
			}
			_, _ = w.Comm(0).Recv(t.Context(), 1, 1, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			world, err := pml.NewLocal(2, pml.WithPolicy(tripwire{}), pml.WithLimits(pml.Limits{ReserveEnvelopes: 2, PoolEnvelopes: 1}))
			require.NoError(t, err)
			require.PanicsWithValue(t, "tripped", func() { trip(world) })
			require.NoError(t, world.Close())
		})
	}
}

func TestAPolicysPanicLeavesNoBusyRankLocked(t *testing.T) {
	c := busyJob(t, 2, pml.WithPolicy(tripwire{}))
	require.PanicsWithValue(t, "tripped", func() {
		_, _ = c[1].Isend(0, 13, nil)
		_, _ = c[0].Isend(1, 0, nil)
	})
	require.NoError(t, c[0].Endpoint().Close())
}

func TestAPolicysPanicInAPollLeavesNoRankLocked(t *testing.T) {
	c, link := unpolled(t, pml.WithPolicy(tripwire{}))
	require.NoError(t, link.other.comm.Send(t.Context(), 0, 13, nil))
	require.NoError(t, c.Send(t.Context(), 0, 7, nil)) // so that a wildcard polls before it chooses
	require.PanicsWithValue(t, "tripped", func() { _, _ = c.Irecv(pml.AnySource, 7, nil) })
	require.NoError(t, c.Endpoint().Close())
}
