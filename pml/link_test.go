package pml_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// Each side uses its buffer as soon as its call returns, and rank 0 is copied from by two
// ranks at once.
func TestALargeMessageIsWholeWhenEitherCallReturns(t *testing.T) {
	const size, rounds = 1<<19 + 1, 100
	c := jobtest.Local(t, 3)
	var players errgroup.Group
	play := func(c *pml.Comm, peer, serves int) {
		players.Go(func() error {
			buf := make([]byte, size)
			for round := range rounds {
				mark := []byte{byte(1 + round)}
				if round%2 == serves {
					copy(buf, bytes.Repeat(mark, size))
					if err := c.Send(t.Context(), peer, 0, buf); err != nil {
						return err
					}
				} else if _, err := c.Recv(t.Context(), peer, 0, buf); err != nil {
					return err
				} else if n := bytes.Count(buf, mark); n != size {
					_ = c.Endpoint().Close() // so that the others end too
					return fmt.Errorf("round %d: rank %d has %d of %d bytes", round, c.Rank(), n, size)
				}
				clear(buf)
			}
			return nil
		})
	}
	for peer := 1; peer < len(c); peer++ {
		play(c[0], peer, 0)
		play(c[peer], 0, 1)
	}
	require.NoError(t, players.Wait())
}
