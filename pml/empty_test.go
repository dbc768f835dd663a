package pml_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

// A wildcard probe that follows a miss on an empty communicator does not ask the engine.
// These tests try
// every way in which the answer can have changed.

type prober func(c *pml.Comm, source, tag int) (found bool, err error)

func withEachProbe(t *testing.T, test func(*testing.T, prober)) {
	t.Run("Iprobe", func(t *testing.T) {
		test(t, func(c *pml.Comm, source, tag int) (bool, error) {
			_, found, err := c.Iprobe(source, tag)
			return found, err
		})
	})
	t.Run("Improbe", func(t *testing.T) {
		test(t, func(c *pml.Comm, source, tag int) (bool, error) {
			_, found, err := c.Improbe(source, tag)
			return found, err
		})
	})
}

func (probe prober) missTwice(t *testing.T, c *pml.Comm, tag int) {
	require.False(t, must(probe(c, pml.AnySource, tag)))
	require.False(t, must(probe(c, pml.AnySource, tag)))
}

func TestAProbeFindsWhatCameAfterItsMiss(t *testing.T) {
	withEachProbe(t, func(t *testing.T, probe prober) {
		for _, tag := range []int{0, pml.AnyTag} {
			for sender := range 2 {
				for _, size := range []int{0, large} {
					c := jobtest.Local(t, 2)
					probe.missTwice(t, c[0], tag)
					must(c[sender].Isend(0, 0, make([]byte, size)))
					require.True(t, must(probe(c[0], pml.AnySource, tag)), "tag %d, %d bytes from rank %d", tag, size, sender)
				}
			}
		}
	})
}

func TestAMissAnswersNoOtherQuestion(t *testing.T) {
	withEachProbe(t, func(t *testing.T, probe prober) {
		c := jobtest.Local(t, 3)
		probe.missTwice(t, c[0], 5)
		require.ErrorContains(t, errOf(probe(c[0], pml.AnySource, math.MinInt)), "bad tag")
		must(c[1].Isend(0, 6, nil))
		require.False(t, must(probe(c[0], 2, 6)))
		probe.missTwice(t, c[0], 5)
		require.NoError(t, c[2].Endpoint().Close())

		var gone *pml.PeerError
		require.ErrorAs(t, errOf(probe(c[0], 2, 5)), &gone)
		require.True(t, must(probe(c[0], pml.AnySource, 6)))
	})
}

func TestAProbeAfterAMissFailsOnceItsCommunicatorHasEnded(t *testing.T) {
	withEachProbe(t, func(t *testing.T, probe prober) {
		world := jobtest.Local(t, 1)
		dup := dupAll(t, world)[0]
		probe.missTwice(t, world[0], 0)
		probe.missTwice(t, dup, 0)

		must(dup.Free())
		require.ErrorIs(t, errOf(probe(dup, pml.AnySource, 0)), pml.ErrClosed)
		require.NoError(t, world[0].Endpoint().Close())
		require.ErrorIs(t, errOf(probe(world[0], pml.AnySource, 0)), pml.ErrClosed)
	})
}

func TestEveryMissIsRecorded(t *testing.T) {
	withEachProbe(t, func(t *testing.T, probe prober) {
		var trace bytes.Buffer
		c := jobtest.Local(t, 1, pml.WithTrace(0, &trace))[0]
		probe.missTwice(t, c, 0)
		require.NoError(t, c.Endpoint().Close())
		require.Equal(t, 2, bytes.Count(trace.Bytes(), []byte(`probe"`)), "%s", &trace)
	})
}

func TestAProbeAfterAMissStillDrivesAPoller(t *testing.T) {
	withEachProbe(t, func(t *testing.T, probe prober) {
		_, c := polledPair(t)
		probe.missTwice(t, c[0], 5)
		must(c[1].Isend(0, 5, nil))
		require.True(t, must(probe(c[0], pml.AnySource, 5)))
	})
}

func TestAProbeThatFailsNamesItselfAndItsCause(t *testing.T) {
	c := jobtest.Local(t, 4, pml.WithPolicy(stubborn{}))
	require.NoError(t, c[0].WatchFailures())
	require.NoError(t, c[3].Endpoint().Close())
	must(c[1].Isend(0, 7, nil))
	_, _, err := c[0].Iprobe(3, 7)
	require.EqualError(t, err, "probe from rank 3, tag 7: rank 3 has closed")
	_, _, err = c[0].Improbe(3, 7)
	require.EqualError(t, err, "matched probe from rank 3, tag 7: rank 3 has closed")
	_, _, err = c[0].Iprobe(pml.AnySource, 7)
	require.ErrorAs(t, err, new(*match.ChoiceError))
}
