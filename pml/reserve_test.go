package pml_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// leastLimits are the smallest that are legal.
var leastLimits = pml.Limits{EagerBytes: 1, ReserveBytes: 1, ReserveEnvelopes: 1, PoolBytes: 1, PoolEnvelopes: 1}

// ownEnvelopes is the least that a communicator's own reserve has.
const ownEnvelopes = 16

func reservedDup(t testing.TB, parent []*pml.Comm) []*pml.Comm {
	t.Helper()
	return createAll(t, parent, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) {
		child, r, err := c.Idup(nil)
		child.Reserve()
		return child, r, err
	})
}

// flood starts n numbered sends to rank 0.
func flood(c *pml.Comm, n, size int) (sends []*pml.Request) {
	for i := range n {
		sends = append(sends, must(c.Isend(0, 0, numbered(i, size))))
	}
	return sends
}

func requireNumbered(t *testing.T, c *pml.Comm, source, n int) {
	t.Helper()
	buf := make([]byte, large)
	for i := range n {
		st, err := c.Recv(briefly(t), source, 0, buf)
		require.NoError(t, err)
		require.Equal(t, i, numberOf(buf[:st.Count]))
	}
}

func TestNoBacklogHoldsACommunicatorWithAReserve(t *testing.T) {
	for name, limits := range map[string]pml.Limits{"usual": {PoolEnvelopes: 100}, "least": leastLimits} {
		t.Run(name, func(t *testing.T) {
			onBothJobs(t, func(t *testing.T, job newJob) {
				c := job(t, 3, pml.WithLimits(limits))
				control, other, plain := reservedDup(t, c), reservedDup(t, c), dupAll(t, c)
				flood(c[1], 400, 8)
				quiesce()
				flood(c[2], 300, 8)
				flood(other[2], 300, 8)
				held := must(plain[2].Isend(0, 0, nil))
				for _, size := range []int{4, 1000, large} {
					sends := flood(control[2], 40, size)
					requireNumbered(t, control[0], 2, 40)
					require.NoError(t, pml.WaitAll(briefly(t), sends...))
				}
				require.False(t, isDone(held))
				requireNumbered(t, other[0], 2, 300)
				requireNumbered(t, c[0], 2, 300)
			})
		})
	}
}

func TestAReserveHasRoomForEarlyMessagesUnderAnyLimits(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2, pml.WithLimits(leastLimits))
		control := reservedDup(t, c)
		flood(c[1], 5, 8)
		quiesce()
		flood(control[1], ownEnvelopes-1, 8)
		must(control[1].Isend(0, 1, nil))
		must(control[0].Recv(briefly(t), 1, 1, nil))

		flood(control[1], 2, 8)
		_, err := control[0].Recv(briefly(t), 1, 1, nil)
		require.ErrorContains(t, err, "its envelopes are used up")
		require.ErrorContains(t, control[1].Send(briefly(t), 0, 1, nil), "holding 2 sends")
	})
}

func TestReserveTakesHeldSendsAlongInOrder(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 2, pml.WithLimits(tinyLimits))
		control := dupAll(t, c)
		for i := range 40 {
			if i == 20 {
				control[1].Reserve()
			}
			must(control[1].Isend(0, 0, numbered(i, 8)))
			must(c[1].Isend(0, 0, numbered(i, 8)))
		}
		requireNumbered(t, control[0], 1, 40)
		requireNumbered(t, c[0], 1, 40)
	})
}

func TestEachReserveCountsAsOneMoreSourceInTheBudget(t *testing.T) {
	const sources, each, size = 3, 60, 64
	l := pml.Limits{EagerBytes: size, ReserveBytes: 4 * size, ReserveEnvelopes: 20, PoolBytes: 7 * size, PoolEnvelopes: 9}
	world := jobtest.Local(t, 1+sources, pml.WithLimits(l))
	comms := [][]*pml.Comm{world, reservedDup(t, world), reservedDup(t, world)}
	for range 2 { // the second time, all that was lent has come back
		for _, c := range comms {
			startSends(c, each, size)
		}
		s, n := world[0].Endpoint().Snapshot(), sources*len(comms)
		require.Equal(t, l.PoolEnvelopes+n*l.ReserveEnvelopes, s.Envelopes)
		require.Equal(t, l.PoolBytes+n*l.ReserveBytes, s.Bytes)
		require.Equal(t, len(comms)*each, peerAt(world[0], 1).Envelopes+peerAt(world[1], 0).Held)
		for _, c := range comms {
			for range sources * each {
				must(c[0].Recv(t.Context(), pml.AnySource, 0, make([]byte, size)))
			}
		}
	}
}

func TestAReserveCostsNothingUntilUsedAndOnceFreed(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		world := job(t, 2, pml.WithLimits(tinyLimits))
		random := rand.New(rand.NewPCG(1, 2))
		for range 40 {
			c := reservedDup(t, world)
			require.Zero(t, world[0].Endpoint().Reserves()+world[1].Endpoint().Reserves())
			var sends []*pml.Request
			size := []int{4, 64, large}[random.IntN(3)]
			sends = flood(c[1], random.IntN(60), size)
			quiesce()
			for range random.IntN(2) * 20 {
				_, _, _ = c[0].Improbe(1, 0) // these keep their room for good
			}
			if random.IntN(2) == 0 {
				must(c[1].Free())
				must(c[0].Free())
			} else {
				must(c[0].Free())
				sends = append(sends, flood(c[1], 50, size)...)
				must(c[1].Free())
			}
			quiesce()
			require.Zero(t, peerAt(world[1], 0).Held, "of %d sends", len(sends))
		}
	})
}

func TestAReserveWorksBeforeItsReceiverHasTheCommunicator(t *testing.T) {
	for _, freed := range []bool{false, true} {
		net := newSteppedNetwork(t, 2, pml.WithLimits(tinyLimits))
		// Rank 0 has it first. Its last packet is taken off the link, so that its messages come early.
		early, created, _ := net.comms[1].Idup(nil)
		c, _, _ := net.comms[0].Idup(nil)
		net.flush(0, 1)
		net.flush(1, 0)
		net.step(0, 1) // the verdict
		net.flush(1, 0)
		last, _ := net.take(0, 1)
		c.Reserve()
		granted := 0
		net.ranks[1].onSend = func(p packet) error {
			if h := wire.Header(p.header); h.Kind() == wire.KindCredit {
				granted += h.Credit().Envelopes
			}
			return nil
		}
		var sends []*pml.Request
		for i := range 50 {
			sends = append(sends, must(c.Isend(1, 0, numbered(i, 8))))
		}
		net.run(net.step)
		if freed {
			must(early.Free())
		}
		require.NoError(t, net.ranks[1].Deliver(0, last.header, last.payload))
		require.True(t, isDone(created))
		for i := 0; i < 50 && !freed; i++ {
			buf := make([]byte, 8)
			r := must(early.Irecv(0, 0, buf))
			net.run(net.step)
			require.True(t, isDone(r))
			require.Equal(t, i, numberOf(buf))
		}
		net.run(net.step)
		require.True(t, isDone(sends[49]))
		require.Equal(t, freed, net.comms[1].Endpoint().Reserves() == 0)
		if freed {
			require.Equal(t, len(sends), granted, "each envelope comes back once")
		}
	}
}

func TestSendsHeldInAReserveEndWithEitherRank(t *testing.T) {
	for closer := range 2 {
		world := jobtest.Local(t, 2, pml.WithLimits(tinyLimits))
		sends := flood(reservedDup(t, world)[1], 50, 8)
		require.True(t, sends[48].Cancel())
		require.NoError(t, world[closer].Endpoint().Close())
		_, done, err := sends[49].Test()
		require.True(t, done)
		if closer == 0 {
			jobtest.RequireLeft(t, err, 0)
		} else {
			require.ErrorIs(t, err, pml.ErrClosed)
		}
	}
}

func TestASourceThatLeavesGivesBackWhatItsReservesHadBorrowed(t *testing.T) {
	l := pml.Limits{ReserveEnvelopes: 20, PoolEnvelopes: 50}
	world := jobtest.Local(t, 3, pml.WithLimits(l))
	flood(reservedDup(t, world)[1], 11, 8) // which tops it up with a loan
	require.NoError(t, world[1].Endpoint().Close())
	flood(world[2], 100, 8)
	require.Equal(t, l.ReserveEnvelopes+l.PoolEnvelopes, peerAt(world[0], 2).Envelopes)
}

func TestARanksBacklogToItselfLeavesAReserveAlone(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		c := job(t, 1, pml.WithLimits(tinyLimits))
		control := reservedDup(t, c)[0]
		flood(c[0], 50, 8)
		flood(control, 50, 8)
		requireNumbered(t, control, 0, 50)
	})
}

func dupOnSteps(net *steppedNetwork) (c []*pml.Comm) {
	for _, parent := range net.comms {
		child, _, _ := parent.Idup(nil)
		c = append(c, child)
	}
	net.run(net.step)
	return c
}

// sentTags takes all that is on a link, and returns the tags of its messages.
func sentTags(net *steppedNetwork, src, dst int) (tags []int) {
	for p, ok := net.take(src, dst); ok; p, ok = net.take(src, dst) {
		if tag, isMessage := p.header.Tag(); isMessage {
			tags = append(tags, tag)
		}
	}
	return tags
}

func TestLanesTakeTurns(t *testing.T) {
	net := newSteppedNetwork(t, 3)
	c := dupOnSteps(net)
	world, control := net.comms[1], c[1]
	control.Reserve()
	net.ranks[1].onSend = func(packet) error { // the greeting, which they all wait behind
		net.ranks[1].onSend = nil
		for tag, c := range []*pml.Comm{world, world, world, control, control} {
			must(c.Isend(2, tag, nil))
		}
		return nil
	}
	must(world.Irecv(2, 0, nil))
	require.Equal(t, []int{0, 3, 1, 4, 2}, sentTags(net, 1, 2))
}

func TestASendThatLeavesALaneLetsASmallerOneBehindItGo(t *testing.T) {
	for name, withdraw := range map[string]func(*pml.Comm, *pml.Request){
		"cancelled": func(_ *pml.Comm, r *pml.Request) { r.Cancel() },
		"revoked":   func(c *pml.Comm, _ *pml.Request) { _ = c.Revoke() },
		"reserved":  func(c *pml.Comm, _ *pml.Request) { c.Reserve() },
	} {
		net := newSteppedNetwork(t, 2, pml.WithLimits(tinyLimits))
		c := dupOnSteps(net)
		held := flood(c[1], 3, tinyLimits.EagerBytes)[2]
		behind := must(net.comms[1].Isend(0, 0, nil))
		require.False(t, isDone(behind), name)
		withdraw(c[1], held)
		require.True(t, isDone(behind), name)
	}
}

func TestWhatAFreedReserveHadBorrowedGoesBackToThePool(t *testing.T) {
	l := pml.Limits{ReserveEnvelopes: 20, PoolEnvelopes: 50}
	world := jobtest.Local(t, 3, pml.WithLimits(l))
	c := reservedDup(t, world)
	flood(c[1], 10, 8) // which tops it up with a loan
	must(c[0].Mprobe(t.Context(), 1, 0))
	require.Len(t, must(c[0].Free()), 9)
	flood(c[1], 11, 8)
	flood(world[2], 100, 8)
	require.Equal(t, l.ReserveEnvelopes+l.PoolEnvelopes, peerAt(world[0], 2).Envelopes)
}

func TestASourceThatLeavesGivesBackWhatItHadBorrowedForTheSharedLane(t *testing.T) {
	l := pml.Limits{ReserveEnvelopes: 20, PoolEnvelopes: 50}
	world := jobtest.Local(t, 3, pml.WithLimits(l))
	flood(world[1], 11, 8)
	require.NoError(t, world[1].Endpoint().Close())
	flood(world[2], 100, 8)
	require.Equal(t, l.ReserveEnvelopes+l.PoolEnvelopes, peerAt(world[0], 2).Envelopes)
}

func TestAReserveIsUsedUpByItselfAndLastsAsLongAsItsHeldSends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := jobtest.Local(t, 2, pml.WithLimits(leastLimits))
		c := reservedDup(t, world)
		held := flood(c[1], ownEnvelopes+3, 8)[ownEnvelopes+1:]
		require.ErrorContains(t, errOf(c[0].Recv(briefly(t), 1, 1, nil)), "its envelopes are used up")
		require.NotContains(t, errOf(world[0].Recv(briefly(t), 1, 1, nil)).Error(), "its envelopes are used up")

		must(c[1].Free())
		c[1].Reserve()
		for _, r := range held {
			require.Equal(t, 1, world[1].Endpoint().Reserves())
			require.True(t, r.Cancel())
		}
		require.Zero(t, world[1].Endpoint().Reserves())
	})
}
