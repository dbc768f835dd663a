package tcp_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Programs are tested with all their ranks in one process. The race detector must
// know that a send comes before its receive, as it does for a net.Conn.
func TestTheRaceDetectorSeesAMessageOrderItsRanks(t *testing.T) {
	if !underRace {
		t.Skip("it needs the race detector")
	}
	eachKind(t, func(t *testing.T, kind string) {
		const rounds = 1000
		ctx, c := bounded(t), openAll(t, newJob(t, 2, kinds[kind]...))
		var turns int
		var ranks sync.WaitGroup
		for rank, c := range c {
			ranks.Go(func() {
				var err error
				for turn := 0; turn < 2*rounds && err == nil; turn++ {
					if turn%2 == rank {
						turns++
						err = c.Send(ctx, 1-rank, liveTag, nil)
					} else {
						_, err = c.Recv(ctx, 1-rank, liveTag, nil)
					}
				}
				assert.NoError(t, err)
			})
		}
		ranks.Wait()
		assert.Equal(t, 2*rounds, turns)
	})
}
