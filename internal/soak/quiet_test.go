package soak

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// requireQuiet checks that no rank of a job holds anything between rounds.
func requireQuiet(t *testing.T, job []*pml.Comm) {
	for _, c := range job {
		// A send that timed out in flight may yet have to hear that it was received.
		s := c.Endpoint().Snapshot()
		for end := time.Now().Add(patience); sending(s) && time.Now().Before(end); s = c.Endpoint().Snapshot() {
			time.Sleep(time.Millisecond)
		}
		require.False(t, sending(s), "sends remain: %+v", s)
		require.Zero(t, s.Envelopes+s.Bytes, "the budget is in use: %+v", s)
		require.Zero(t, s.Discarded, "messages came twice: %+v", s)
		require.Len(t, s.Comms, 1, "only the world is left")
		world := s.Comms[0]
		require.Empty(t, slices.Concat(world.Unexpected, world.Posted, world.Probes), "the queues are in use: %+v", s)
	}
}

func sending(s pml.Snapshot) bool {
	return slices.ContainsFunc(s.Peers, func(p pml.PeerSnapshot) bool { return p.Held+p.Announced > 0 })
}
