package pml_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// livingContacts returns the ranks that c's is in contact with, and that have not left.
func livingContacts(c *pml.Comm) (ranks []int) {
	for _, p := range c.Endpoint().Snapshot().Peers {
		if p.Left == "" {
			ranks = append(ranks, p.Rank)
		}
	}
	return ranks
}

func TestAWildcardWatchesOneRankAtATimeAndStridesRoundTheJob(t *testing.T) {
	for name, wait := range map[string]func(t *testing.T, c *pml.Comm) error{
		"receive": func(t *testing.T, c *pml.Comm) error { return errOf(c.Recv(t.Context(), pml.AnySource, 0, nil)) },
		"probe":   func(t *testing.T, c *pml.Comm) error { return errOf(c.Probe(t.Context(), pml.AnySource, 0)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			net, ended := newSteppedNetwork(t, 10), make(chan error, 1)
			c := net.comms[3]
			asleepIn(func() { ended <- wait(t, c) })
			net.ranks[3].Left(5, nil)
			for _, watched := range []int{4, 1, 8, 2, 9, 6, 0, 7} {
				synctest.Wait()
				require.Empty(t, ended, name)
				require.Equal(t, []int{watched}, livingContacts(c), name)
				net.ranks[3].Left(watched, nil)
			}
			require.ErrorContains(t, <-ended, "every other rank has left: rank 0 has closed", name)
		})
	}
}

func TestARankWatchesNobodyUntilAWildcardWaitsAgain(t *testing.T) {
	net := newSteppedNetwork(t, 3)
	c := net.comms[0]
	must(c.Irecv(pml.AnySource, 0, nil)).Cancel()
	net.ranks[0].Left(1, nil)
	assert.Empty(t, livingContacts(c))
	must(c.Irecv(pml.AnySource, 0, nil))
	assert.Equal(t, []int{2}, livingContacts(c))

	must(net.comms[1].Irecv(1, 0, nil))
	net.ranks[1].Left(0, nil)
	assert.Equal(t, []int{1}, livingContacts(net.comms[1]), "its receive names its source")
	assert.False(t, isDone(must(jobtest.Local(t, 1)[0].Irecv(pml.AnySource, 0, nil))), "a rank that is alone may send to itself")
}

func TestWaitingForOneSourceHidesNoOthersDeparture(t *testing.T) {
	const size = 20
	for gone := 1; gone < size; gone++ {
		world := jobtest.Local(t, size)
		require.NoError(t, world[gone].Endpoint().Close())
		for _, source := range []int{pml.AnySource, 0, gone - 1, (gone + 4) % size, (gone + 8) % size, (gone + 16) % size} {
			must(world[0].Irecv(source, 0, nil))
			for range 2 {
				_, _, err := world[0].Iprobe(gone, 0)
				jobtest.RequireLeft(t, err, gone)
			}
		}
	}
}
