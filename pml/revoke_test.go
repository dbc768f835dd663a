package pml_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestRevokeEndsEveryCallButShrink(t *testing.T) {
	for name, from := range map[string]func(testing.TB, []*pml.Comm) []*pml.Comm{
		"world": func(_ testing.TB, c []*pml.Comm) []*pml.Comm { return c }, "reserved": reservedDup,
	} {
		t.Run(name, func(t *testing.T) {
			onBothJobs(t, func(t *testing.T, job newJob) {
				c := from(t, job(t, 8, pml.WithLimits(tinyLimits)))
				child := dupAll(t, c)
				flood(child[3], 50, 8) // which a send on the world waits behind
				waiting := []*pml.Request{
					must(c[1].Irecv(2, 0, nil)), must(c[7].Irecv(pml.AnySource, 0, nil)), must(c[6].Ibarrier()),
					must(c[7].Issend(2, 1, nil)), must(c[2].Isend(7, 1, make([]byte, large))), flood(c[3], 50, 8)[49],
				}
				matchedSend := must(c[4].Isend(5, 0, numbered(3, large)))
				matched := must(c[5].Mprobe(t.Context(), 4, 0))
				quiesce()
				_, _, _ = c[2].Iprobe(pml.AnySource, 9)

				require.NoError(t, c[2].Revoke())
				waiting = append(waiting, orFailure(c[6].Issend(2, 0, nil))...) // perhaps before the news
				for _, r := range waiting {
					_, err := r.Wait(briefly(t))
					require.ErrorIs(t, err, pml.ErrRevoked)
					require.ErrorContains(t, err, "the communicator was revoked by rank 2")
				}
				quiesce()
				buf := make([]byte, large)
				must(matched.Recv(t.Context(), buf))
				must(matchedSend.Wait(t.Context()))
				require.Equal(t, 3, numberOf(buf))
				requireNumbered(t, child[0], 3, 50)
				eachRank(t, c, func(c *pml.Comm) error {
					eachCall(t.Context(), c, func(name string, err error) { assert.ErrorIs(t, err, pml.ErrRevoked, name) })
					assert.ErrorIs(t, errOf3(c.Iprobe(pml.AnySource, 9)), pml.ErrRevoked)
					assert.Zero(t, c.Endpoint().Snapshot().Envelopes)
					_, changed := c.Departed()
					select {
					case <-changed:
						t.Error("a loop round Departed would spin")
					default:
					}
					ranks, err := members(t, must(c.Shrink(t.Context())))
					assert.Len(t, ranks, 8)
					return errors.Join(err, c.Revoke())
				})
				if name != "world" {
					require.Empty(t, must(c[0].Free()))
					require.ErrorIs(t, c[0].Revoke(), pml.ErrClosed)
					require.ErrorIs(t, errOf(c[0].Shrink(t.Context())), pml.ErrClosed)
				}
			})
		})
	}
}

func TestACommunicatorThatEndsKeepsNothingForCallsToCome(t *testing.T) {
	for name, end := range map[string]func(*pml.Comm) error{
		"revoke": (*pml.Comm).Revoke, "close": func(c *pml.Comm) error { return c.Endpoint().Close() },
	} {
		net := newSteppedNetwork(t, 3)
		must(net.comms[1].Ibarrier())
		must(net.comms[2].Ibarrier())
		net.run(net.step)
		require.Equal(t, 2, pml.KeptSteps(net.comms[0]))
		require.NoError(t, end(net.comms[0]))
		assert.Zero(t, pml.KeptSteps(net.comms[0]), name)
	}
}

func orFailure(r *pml.Request, err error) []*pml.Request {
	if errors.Is(err, pml.ErrRevoked) {
		return nil
	}
	return []*pml.Request{must(r, err)}
}

func errOf3[A, B any](_ A, _ B, err error) error { return err }

func TestASendThatARevokedRankRefusesSaysWhy(t *testing.T) {
	for _, early := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
			n.HoldLink(1, 0) // the way through the tree
			send := must(n.Comms[3].Issend(1, 0, nil))
			if early {
				quiesce()
			}
			require.NoError(t, n.Comms[1].Revoke())
			require.ErrorIs(t, errOf(send.Wait(briefly(t))), pml.ErrRevoked)
		})
	}
}

func TestTheNewsOfARevocationGoesRoundEveryFault(t *testing.T) {
	const size, revoker = 8, 7
	jobtest.EveryFault(t, size, func(t *testing.T, _ *jobtest.Network, f jobtest.Fault) func(*pml.Comm) error {
		return func(c *pml.Comm) error {
			if c.Rank() == revoker {
				return c.Revoke()
			}
			// The revoker's death, or its only link's, may lose the news; then its parent must notice.
			source := c.Rank()
			if c.Rank() == 4 {
				source = revoker
			}
			_, err := c.Recv(t.Context(), source, 0, nil)
			if errors.Is(err, pml.ErrRevoked) {
				return nil
			}
			return errors.Join(f.Explains(c.Rank(), err), c.Revoke())
		}
	})
}

// Without Revoke, a rank would wait for ever for a neighbour that has gone on to Shrink.
func TestARingOutlivesEveryFault(t *testing.T) {
	const size, laps = 5, 2
	jobtest.EveryFault(t, size, func(t *testing.T, n *jobtest.Network, f jobtest.Fault) func(*pml.Comm) error {
		return func(c *pml.Comm) error {
			for {
				var err error
				for lap := 0; lap < laps && err == nil; lap++ {
					_, err = c.Sendrecv(t.Context(), (c.Rank()+1)%c.Size(), 0, make([]byte, 100), (c.Rank()+c.Size()-1)%c.Size(), 0, make([]byte, 100))
				}
				if err == nil {
					time.Sleep(time.Minute)
					n.Disarm()
					err = c.Barrier(t.Context())
				}
				if err == nil || errors.Is(err, pml.ErrClosed) {
					return err
				}
				if c.Size() < size || !errors.Is(err, pml.ErrRevoked) && f.Explains(c.Rank(), err) != nil {
					return fmt.Errorf("on %d ranks: %w", c.Size(), err)
				}
				rank, err := c.Rank(), c.Revoke()
				if err == nil {
					c, err = c.Shrink(t.Context())
				}
				if err != nil {
					return f.Explains(rank, err)
				}
				assert.True(t, c.Size() == size-1 || f.Kills(rank), "%d ranks remain", c.Size())
			}
		}
	}, pml.WithLimits(pml.Limits{EagerBytes: 64}))
}

func TestADupThatARevocationCutsShortLeavesNoHalfMadeCommunicator(t *testing.T) {
	outcomes := map[int]bool{}
	for hops := range 10 {
		synctest.Test(t, func(t *testing.T) {
			n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
			time.AfterFunc(time.Duration(hops)*time.Millisecond+time.Microsecond, func() { _ = n.Comms[3].Revoke() })
			children := make([]*pml.Comm, 4)
			errs := jobtest.Each(n.Comms, func(c *pml.Comm) (err error) {
				children[c.Rank()], err = c.Dup(t.Context(), nil)
				return err
			})
			quiesce()
			children = slices.DeleteFunc(children, func(c *pml.Comm) bool { return c == nil })
			outcomes[len(children)] = true
			for _, err := range jobtest.Each(children, func(c *pml.Comm) error { return c.Barrier(t.Context()) }) {
				if errors.Join(errs...) == nil {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, "on the parent communicator, the communicator was revoked by rank 3")
				}
			}
		})
	}
	require.Greater(t, len(outcomes), 2, "it was made at none, at some and at all")
}

func TestARevocationGoesOnceEachWayAlongTheTree(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		require.NoError(t, errors.Join(c[1].Revoke(), c[1].Revoke(), c[3].Revoke()))
		s.expect(`
			1→0 #0 fault from 1, lasting, void
			3→2 #0 fault from 3, lasting, void
			0→1 #0 fault from 1, lasting, void
			2→3 #0 fault from 3, lasting, void
			0→2 #0 fault from 1, lasting, void
			2→0 #0 fault from 3, lasting, void`)
		s.start(aBarrier, c...)
		s.expect(`
			rank 0: refused: barrier: the communicator was revoked by rank 1
			rank 1: refused: barrier: the communicator was revoked by rank 1
			rank 2: refused: barrier: the communicator was revoked by rank 3
			rank 3: refused: barrier: the communicator was revoked by rank 3`)
		s.leave(2, nil) // it has passed the news on
		s.expect(`
			0 loses 2
			3 loses 2`)
	})
}

func TestARevocationGoesRoundARankThatMayNotHavePassedItOn(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		s.leave(0, nil)
		require.NoError(t, c[1].Revoke())
		s.expect(`
			1 loses 0
			1→2 #0 fault from 1, lasting, void
			2 loses 0
			1→2 #0 fault from 1, lasting, void, relay to 0
			2→1 #0 fault from 1, lasting, void, relay to 0
			2→3 #0 fault from 1, lasting, void
			3→2 #0 fault from 1, lasting, void
			2→3 #0 fault from 1, lasting, void, relay to 0
			3 loses 0`)
	})
	// Rank 0 has answered, but what it sent to rank 2 dies with it.
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.hold(0, 2, 0)
		require.NoError(t, c[1].Revoke())
		s.skip()
		s.crash(0)
		s.expect(`
			1 loses 0
			1→2 #0 fault from 1, lasting, void
			2 loses 0
			1→2 #0 fault from 1, lasting, void, relay to 0
			2→1 #0 fault from 1, lasting, void, relay to 0`)
	})
	// Only the link has failed, and rank 1 has no other in the tree.
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.cut(0, 1)
		require.NoError(t, c[0].Revoke())
		s.expect(`
			0 loses 1
			0→2 #0 fault from 0, lasting, void
			2→0 #0 fault from 0, lasting, void
			1 loses 0
			0→2 #0 fault from 0, lasting, void, relay to 1
			2→1 #0 fault from 0, lasting, void
			1→2 #0 fault from 0, lasting, void
			1→2 #0 fault from 0, lasting, void, relay to 0
			2→0 #0 fault from 0, lasting, void`)
	})
}

func TestARevocationNamesAFailureBeforeAClose(t *testing.T) {
	for want, causes := range map[string][]error{
		"": nil, ", which found that rank 1 has closed": {nil, nil}, ", which found that rank 2 has failed: EOF": {nil, io.EOF, io.EOF},
	} {
		net := newSteppedNetwork(t, 5)
		for i, cause := range causes {
			net.ranks[4].Left(1+i, cause)
		}
		require.NoError(t, net.comms[4].Revoke())
		assert.EqualError(t, errOf(net.comms[4].Ibarrier()), "barrier: the communicator was revoked by rank 4"+want)
	}
}

func TestARevokedRankTellsEachSenderWhyBeforeItRefusesIt(t *testing.T) {
	inScene(t, 5, func(s *scene, _ []*pml.Comm) {
		c := s.dup()
		ssend := move{"ssend", func(c *pml.Comm) (*pml.Request, error) { return c.Issend(1, 0, nil) }}
		s.hold(1, 0, 0)
		s.start(ssend, c[2], c[2])
		s.start(receiving(1, 0), c[3])
		s.start(receiving(3, 0), c[1])
		s.skip()
		s.hold(2, 0, 0)
		s.hold(3, 0, 0)
		s.hold(3, 4, 0)
		require.NoError(t, c[1].Revoke())
		s.expect(`
			rank 1: alltoallv on communicator 1: the communicator was revoked by rank 1
			1→2 child #0 fault from 1, lasting, void
			1→3 child #0 fault from 1, lasting, void
			rank 3: alltoallv on communicator 1: the communicator was revoked by rank 1
			3→1 child #0 fault from 1, lasting, void
			1→2 reject
			rank 2: synchronous send to rank 1, tag 0 on communicator 1: the communicator was revoked by rank 1
			1→2 reject
			rank 2: synchronous send to rank 1, tag 0 on communicator 1: the communicator was revoked by rank 1`)
		require.Empty(t, must(c[1].Free()))
		s.start(ssend, c[4])
		s.expect(`
			1→4 child #0 fault from 1, lasting, void
			4→3 child #0 fault from 1, lasting, void
			1→4 reject
			rank 4: synchronous send to rank 1, tag 0 on communicator 1: the communicator was revoked by rank 1`)
		assert.Equal(t, 3, c[1].Endpoint().Snapshot().Discarded)
	})
}

func TestRevokeEndsItsOwnHeldSendsAndProbesAtOnce(t *testing.T) {
	for _, reserved := range []bool{false, true} {
		net := newSteppedNetwork(t, 3, pml.WithLimits(tinyLimits))
		sender := dupOnSteps(net)[1]
		if reserved {
			sender.Reserve()
		}
		own, other := flood(sender, 30, 8)[29], flood(net.comms[1], 30, 8)[29]
		must(sender.Irecv(0, 0, nil))
		require.NoError(t, errOf3(sender.Iprobe(pml.AnySource, 0)))
		require.NoError(t, sender.Revoke())
		assert.Empty(t, sender.Snapshot().Posted)
		assert.ErrorIs(t, errOf3(own.Test()), pml.ErrRevoked)
		assert.ErrorIs(t, errOf3(sender.Iprobe(pml.AnySource, 0)), pml.ErrRevoked)
		assert.False(t, isDone(other))
		assert.Zero(t, sender.Endpoint().Reserves())
		assert.EqualError(t, sender.WatchFailures(), "watch failures: the communicator was revoked by rank 1")
		assert.EqualError(t, sender.AckFailure(0), "acknowledge a failure: the communicator was revoked by rank 1")
		must(sender.Free())
		assert.EqualError(t, sender.Revoke(), "revoke: communicator is closed: it was freed")
	}
}

func TestAFailedCreationReplacesARevocation(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		halfSplit(s, 0, 1, 0, 1)
		require.NoError(t, s.children[0].Revoke())
		s.start(s.aShrink(), s.children[0])
		s.hold(2, 3, 0)
		s.skip()
		schedule.Of(c[2]).Break(io.EOF, nil)
		s.expect(`
			rank 2: split: EOF
			2→0 #0 fault from 2, lasting
			0→1 #0 fault from 2, lasting
			1→0 #0 fault from 2, lasting
			2→0 child #0 fault from 0, void
			rank 0: shrink on communicator 1: communicator is unusable: its creation failed at its rank 0: on the parent communicator, EOF`)
	})
}

func TestARevocationIsNotRelayedOnceAFailedCreationHasReplacedIt(t *testing.T) {
	inScene(t, 3, func(s *scene, _ []*pml.Comm) {
		s.dup()
		hear := func(fault string) {
			require.NoError(t, s.ranks[0].Deliver(1, pml.Header(wire.Step{Form: wire.FormFault}.Header(1)), []byte(fault)))
		}
		hear(`{"Void":true}`)
		s.skip()
		hear(`{"Void":true,"Lasting":true,"Relay":2}`)
		s.expect("")
		hear(`{"Void":true,"Relay":2}`)
		s.expect("0→2 child #0 fault from 0, void")
	})
}

func TestARevocationIsNotSentToARankThatIsKnownToBeGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := jobtest.NewNetwork(t, 2, jobtest.Fixed(0))
		n.Crash(1)
		require.ErrorIs(t, errOf(n.Comms[0].Recv(t.Context(), 1, 0, nil)), jobtest.ErrCrash)
		before := n.Packets.Load()
		require.NoError(t, n.Comms[0].Revoke())
		synctest.Wait()
		assert.Equal(t, before, n.Packets.Load())
	})
}

func TestARevokedCommunicatorPassesOnNoOtherFaultAndTellsNoStranger(t *testing.T) {
	inScene(t, 4, func(s *scene, world []*pml.Comm) {
		s.start(s.aSplit(0, 0, 0, 1), world...)
		s.skip()
		c := slices.Clone(s.children)
		require.NoError(t, c[0].Revoke())
		s.skip()
		require.NoError(t, s.ranks[0].Deliver(3, pml.Header(wire.Eager(1, 0)), nil))
		s.start(s.aShrink(), c[0])
		s.expect(`
			0→2 child #0 fault from 2, lasting, shrink 1
			0→2 child shrink 1 report without [] at 1`)
		s.start(s.aShrink(), c[1], c[2])
	})
}

func TestWhatIsKeptOfARevokedCommunicatorDoesNotGrowWithItsSources(t *testing.T) {
	const comms, size = 10, 24
	world := jobtest.Local(t, size)
	churn := func() int {
		for range comms {
			c := dupAll(t, world)
			for pair := range size * size {
				must(c[pair/size].Isend(pair%size, 0, nil))
				must(must(c[pair%size].Irecv(pair/size, 0, nil)).Wait(t.Context()))
			}
			for _, c := range c {
				must(c.Ibarrier())
			}
			require.NoError(t, c[0].Revoke())
			for rank := range size {
				must(c[rank].Free())
			}
		}
		return liveBytes()
	}
	before := churn()
	kept := (churn() - before) / comms / size
	t.Logf("%d bytes at each rank", kept)
	require.Less(t, kept, 2000)
}

func TestWhatIsKeptOfARevokedCommunicatorHasNoRoomForEarlySteps(t *testing.T) {
	const comms, steps = 10, 500
	world := jobtest.Local(t, 2)
	churn := func() int {
		for range comms {
			c := dupAll(t, world)
			for range steps {
				must(c[1].Ibarrier())
			}
			require.Equal(t, steps, pml.KeptSteps(c[0]))
			require.NoError(t, c[0].Revoke())
			must(c[0].Free())
			must(c[1].Free())
		}
		return liveBytes()
	}
	before := churn()
	kept := (churn() - before) / comms
	t.Logf("%d bytes at both ranks", kept)
	require.Less(t, kept, 32*steps)
}

func TestARevokedCommunicatorKeepsNoStepAndRaisesNoFault(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.hold(0, 1, 0)
		require.NoError(t, c[0].Revoke())
		s.start(aBarrier, c[1])
		s.skip()
		assert.Zero(t, pml.KeptSteps(c[0]))
		s.release()
		s.skip()
		schedule.Of(c[0]).Break(io.EOF, nil)
		s.expect("")
	})
}
