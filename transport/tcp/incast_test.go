package tcp_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// flooder sends to rank 0 until that leaves.
func flooder(c *pml.Comm) error {
	for {
		if c.Send(context.Background(), 0, liveTag, nil) != nil {
			return nil
		}
	}
}

func TestAnIncastOf16ProcessesStarvesUnderLowestRankAndNotUnderRoundRobin(t *testing.T) {
	heavy(t)
	const senders, share = 15, 300
	incast := func(policy match.Policy) []int {
		transport, _ := spawn(t, "default", slices.Repeat([]string{"flooder"}, senders)...)
		c, ctx := open(t, transport, pml.WithPolicy(policy)), bounded(t)
		defer transport.Close()
		served := make([]int, senders)
		for range senders * share {
			// The receiver is slower than every sender, however busy the machine.
			for source := range senders {
				_, err := c.Probe(ctx, source+1, liveTag)
				require.NoError(t, err)
			}
			st, err := c.Recv(ctx, pml.AnySource, liveTag, nil)
			require.NoError(t, err)
			served[st.Source-1]++
		}
		return served
	}
	assert.Equal(t, make([]int, senders-1), incast(policies.LowestRank())[1:])
	assert.Equal(t, slices.Repeat([]int{share}, senders), incast(policies.RoundRobin()))
}
