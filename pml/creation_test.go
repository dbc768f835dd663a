package pml_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

func TestASplitIsASweepOfTheTreeAndABarrier(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		s.start(s.aSplit(0, -1, 0, 1), c...)
		s.expect(`
			1→0 #0 data 0
			3→2 #0 data 3
			2→0 #0 data 6
			0→1 #0 data 8
			0→2 #0 data 16
			1→0 #0 data 0
			2→3 #0 data 12
			3→2 #0 data 0
			0→2 #0 data 0
			rank 2: split ok
			2→0 #0 data 0
			rank 0: split ok
			2→3 #0 data 0
			rank 3: split ok
			0→1 #0 data 0
			rank 1: split ok`)
		assert.Nil(t, s.children[1])
		s.noteChildren(0, 2, 3)
		s.expect(`
			rank 0's child: rank 1 of 2
			rank 2's child: rank 0 of 2
			rank 3's child: rank 0 of 1`)
	})
}

// halfSplit stops a split of four ranks when ranks 0 and 1 have passed its barrier.
func halfSplit(s *scene, colors ...int) {
	s.hold(0, 2, 1)
	s.start(s.aSplit(colors...), s.comms...)
	s.skip()
	require.Len(s.t, s.calls, 2)
}

func TestARankWhoseCreationFailsTellsTheMembersInTheirTerms(t *testing.T) {
	inScene(t, 4, func(s *scene, _ []*pml.Comm) {
		halfSplit(s, 0, 0, 0, 0)
		_, changed := s.children[3].Departed()
		require.False(t, hasFired(changed))
		s.cut(0, 2)
		s.skip()
		require.True(t, hasFired(changed))
		s.noteChildren(0, 1, 2, 3)
		s.expect(`
			rank 0's child: communicator is unusable: rank 1 has failed: cut
			rank 1's child: communicator is unusable: rank 3 has failed: cut (as rank 1 found)
			rank 2's child: rank 0 has failed: cut
			rank 3's child: rank 0 has failed: cut (as rank 2 found)`)
	})
	// Rank 2 has lost a stranger. To rank 3, the witness is one.
	inScene(t, 4, func(s *scene, _ []*pml.Comm) {
		halfSplit(s, 0, 1, 1, 0)
		s.cut(0, 2)
		s.expect(`
			0 loses 2
			2 loses 0
			rank 2: split: rank 0 has failed: cut
			2→3 #0 fault from 2, lost 0, lasting
			rank 3: split: rank 0 has failed: cut (as rank 2 found)
			3→2 #0 fault from 2, lost 0, lasting
			2→1 child #0 fault from 0, void
			3→0 child #0 fault from 0, lost 1, void
			0→3 child #0 fault from 0, lost 1, void
			1→2 child #0 fault from 0, void`)
		s.noteChildren(0, 1)
		s.expect(`
			rank 0's child: communicator is unusable: its creation failed, as world rank 2, which is not in it, lost contact with this rank: cut
			rank 1's child: communicator is unusable: its creation failed at its rank 0: on the parent communicator, rank 0 has failed: cut`)
	})
	// To a third member, the one that the stranger has lost has failed.
	inScene(t, 4, func(s *scene, _ []*pml.Comm) {
		halfSplit(s, 0, 0, 1, 0)
		s.cut(0, 2)
		s.skip()
		s.noteChildren(1)
		s.expect(`
			rank 1's child: communicator is unusable: rank 2 has failed: cut (as rank 0 found)`)
	})
	// A stranger has lost rank 3.
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		halfSplit(s, 0, 1, -1, 0)
		schedule.Of(c[2]).Break(&pml.PeerError{Rank: 3, Err: io.EOF}, nil)
		s.skip()
		s.noteChildren(0, 1)
		s.expect(`
			rank 0's child: communicator is unusable: its creation failed at its rank 0: on the parent communicator, rank 2 has failed: it lost contact with this rank: EOF
			rank 1's child: rank 0 of 1`)
	})
}

func TestWhatComesForACommunicatorBeforeItExistsIsKept(t *testing.T) {
	inScene(t, 4, func(s *scene, _ []*pml.Comm) {
		halfSplit(s, 0, 1, 0, 1)
		c := s.children
		s.start(sending(0, sceneLong), c[1])
		require.NoError(t, c[0].Revoke())
		s.expect(`
			1→3 child #0 rts 33`)
		s.release()
		s.skip()
		s.noteChildren(2)
		s.start(receiving(1, sceneLong), c[3])
		s.expect(`
			rank 2's child: the communicator was revoked by rank 1
			3→1 cts 33
			rank 1: schedule ok
			1→3 fragment of 33 sevens
			rank 3: schedule ok`)
	})
}

func TestAPolicyMustFitTheCommunicatorThatItIsFor(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		policy := policies.Weighted(policies.Shares{Weights: map[int]int{2: 1}})
		s.start(s.creating("dup", func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Idup(policy) }), c[0])
		s.expect(`
			rank 0: refused: dup: policy weighted has a weight for rank 2, which does not exist: want 0 to 1`)
		s.start(s.creating("split", func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(0, 0, policy) }), c[0])
		s.start(s.aSplit(0, 0), c[1])
		assert.Contains(t, s.skip(), "rank 1: split ok")
		s.noteChildren(0, 1)
		s.expect(`
			rank 0's child: policy weighted has a weight for rank 2, which does not exist: want 0 to 1
			rank 1's child: rank 0 of 2`)
		assert.Len(t, c[0].Endpoint().Snapshot().Comms, 1)
	})
}

func TestCommunicatorsAreNumberedInOrderOfCreation(t *testing.T) {
	world := jobtest.Local(t, 2)
	var recvs []*pml.Request
	for number := 1; number <= 12; number++ {
		c := dupAll(t, world)[0]
		require.Equal(t, number, c.Snapshot().Comm)
		recvs = append(recvs, must(c.Irecv(1, 0, nil)))
	}
	require.NoError(t, world[1].Endpoint().Close())
	for want := range recvs {
		got, _, _ := pml.WaitAny(t.Context(), recvs...)
		require.Equal(t, want, got, "a departure reaches the oldest first")
	}
}

func TestACommunicatorThatIsFreedBeforeItIsReadyNeverOpens(t *testing.T) {
	world := jobtest.Local(t, 2)
	c, r, _ := world[0].Idup(nil)
	require.Empty(t, must(c.Free()))
	other := must(world[1].Dup(t.Context(), nil))
	must(r.Wait(t.Context()))
	require.EqualError(t, errOf(c.Free()), "free: communicator is closed: it was freed")

	for _, tag := range []int{2, 1, 2} {
		must(other.Isend(1, tag, make([]byte, tag)))
	}
	require.Equal(t, []pml.Status{{Source: 1, Tag: 2, Count: 2}, {Source: 1, Tag: 1, Count: 1}, {Source: 1, Tag: 2, Count: 2}}, must(other.Free()))
}

func TestMembersThatMakeNoSenseFailASplitAtItsLeader(t *testing.T) {
	net := newSteppedNetwork(t, 2)
	_, created := startSplit(net, []int{-1, 0})
	net.step(1, 0) // the greeting
	p, _ := net.take(1, 0)
	require.NoError(t, net.ranks[0].Deliver(1, p.header, p.payload[:2]))
	require.EqualError(t, errOf3(created[0].Test()), "split: another rank sent a description of the new communicator that makes no sense")
}

func TestAVerdictThatMakesNoSenseFailsEvenARankThatJoinsNothing(t *testing.T) {
	for length, bad := range map[int]bool{7: true, 8: false, 9: true} {
		net := newSteppedNetwork(t, 2)
		_, created := startSplit(net, []int{0, -1})
		net.flush(1, 0)
		net.step(0, 1) // the greeting
		p, _ := net.take(0, 1)
		require.NoError(t, net.ranks[1].Deliver(0, p.header, append(p.payload, 2)[:length]))
		net.run(net.step)
		_, done, err := created[1].Test()
		require.True(t, done)
		require.Equal(t, bad, err != nil, "%d bytes: %v", length, err)
	}
}

func TestATraceKeepsNothingOfTheMessagesOfAFreedCommunicator(t *testing.T) {
	const comms = 40
	world := jobtest.Local(t, 2, pml.WithTrace(0, io.Discard))
	churn := func() int {
		for range comms {
			c := dupAll(t, world)
			for tag := range 100 {
				must(c[0].Irecv(1, tag, nil))
				must(c[1].Isend(0, 100+tag, nil))
			}
			must(c[0].Free())
			must(c[1].Free())
		}
		return liveBytes()
	}
	before := churn()
	require.Less(t, (churn()-before)/comms, 1000)
}

// A fixedPolicy cannot be renumbered.
type fixedPolicy struct{ match.Ranked }

func (fixedPolicy) Renumber([]int) match.Policy { panic("renumbered") }

func TestADuplicateInheritsThePolicyItself(t *testing.T) {
	policy := fixedPolicy{policies.Weighted(policies.Shares{}).(match.Ranked)}
	assert.NotPanics(t, func() { dupAll(t, jobtest.Local(t, 2, pml.WithPolicy(policy))) })
}
