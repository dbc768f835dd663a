package pml_test

import (
	"hash/fnv"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/ruletest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestRulesInOneProcess(t *testing.T) { ruletest.RunLocal(t, nil) }

// Ranks that wait often take a shortcut for tiny messages, which must not show.
func TestRulesBetweenBusyRanks(t *testing.T) { ruletest.RunLocal(t, buildRings) }

func TestRulesOnADelayedNetwork(t *testing.T) {
	ruletest.Run(t, func(t *testing.T, n int) ([]pml.Transport, func(int)) {
		seed := fnv.New64()
		_, _ = seed.Write([]byte(t.Name()))
		return ruletest.Delayed(n, seed.Sum64())
	})
}

func buildRings(t *testing.T, w *pml.World) {
	if w.Comm(0).Endpoint().Limits().ReserveEnvelopes < 256 {
		return // too small a reserve for a ring
	}
	comms := make([]*pml.Comm, w.Size())
	for rank := range comms {
		comms[rank] = w.Comm(rank)
	}
	buildRingsOf(t, comms)
}

// buildRingsOf has each rank play ping-pong with itself until it has a ring.
func buildRingsOf(t *testing.T, world []*pml.Comm) {
	for _, c := range dupAll(t, world) {
		for tries := 0; !hasRing(t, c.Endpoint()); tries++ {
			require.Less(t, tries, 10_000, "rank %d never built its ring", c.Rank())
			var players errgroup.Group
			for side := range 2 {
				players.Go(func() (err error) {
					for i := 0; i < 32 && err == nil; i++ {
						_, err = c.Sendrecv(t.Context(), c.Rank(), side, nil, c.Rank(), 1-side, nil)
					}
					return err
				})
			}
			require.NoError(t, players.Wait())
		}
		_, err := c.Free()
		require.NoError(t, err)
	}
}

// hasRing is the one look inside that these tests take. By design nothing else
// shows a ring, and without it they could not know that they test one.
func hasRing(t *testing.T, ep *pml.Endpoint) bool {
	ring := reflect.ValueOf(ep).Elem().FieldByName("ring")
	require.True(t, ring.IsValid(), "Endpoint has no field named ring")
	return !ring.IsNil()
}
