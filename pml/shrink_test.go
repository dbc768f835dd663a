package pml_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// members returns the world ranks of c, by a barrier that shows that it works and a message to each.
func members(t *testing.T, c *pml.Comm) ([]int, error) {
	if err := c.Barrier(t.Context()); err != nil {
		return nil, err
	}
	return worldRanks(t.Context(), c)
}

// Each run has a fault before the Shrink, and another at some step of it.
func TestShrinkUnderEveryFault(t *testing.T) {
	const size = 6
	for _, before := range []jobtest.Fault{jobtest.NoFault, {A: 0, B: 0}, {A: 4, B: 4}, {A: 0, B: 1}, {A: 0, B: 3}, {A: 3, B: 5}} {
		t.Run(fmt.Sprint(before), func(t *testing.T) {
			jobtest.EveryFault(t, size, func(t *testing.T, n *jobtest.Network, f jobtest.Fault) func(*pml.Comm) error {
				for _, c := range n.Comms {
					for rank := range size {
						must(c.Isend(rank, 0, nil)) // so that every link is there to be cut
					}
				}
				if time.Sleep(time.Second); before != jobtest.NoFault {
					before.Strike(n)
				}
				return shrinkAndCompare(t, n, before, f)
			})
		})
	}
}

func shrinkAndCompare(t *testing.T, n *jobtest.Network, faults ...jobtest.Fault) func(*pml.Comm) error {
	var mu sync.Mutex
	got := map[int]*pml.Comm{}
	dead := func(rank int) bool {
		_, _, err := n.Comms[rank].Iprobe(rank, 1)
		return err != nil
	}
	touched := func(rank int) bool {
		return slices.ContainsFunc(faults, func(f jobtest.Fault) bool { return f.A == rank || f.B == rank })
	}
	return func(world *pml.Comm) error {
		rank := world.Rank()
		c, err := world.Shrink(t.Context())
		mu.Lock()
		got[rank] = c
		mu.Unlock()
		time.Sleep(time.Minute)
		n.Disarm()
		time.Sleep(time.Minute)
		switch {
		case dead(rank):
			return nil
		case err != nil && touched(rank):
			assert.ErrorContains(t, err, "the others have gone on without this rank")
			return nil
		case err != nil:
			return err
		}
		mu.Lock()
		for other, theirs := range got {
			if theirs != nil && !dead(other) && (theirs.Size() != c.Size() || other < rank && theirs.Rank() >= c.Rank()) {
				err = fmt.Errorf("it is rank %d of %d, and rank %d is %d of %d", c.Rank(), c.Size(), other, theirs.Rank(), theirs.Size())
			}
		}
		mu.Unlock()
		if err != nil || c.Size() < world.Size()-2 {
			return errors.Join(err, fmt.Errorf("%d ranks remain", c.Size()))
		}
		// The second fault may have come too late for the first Shrink.
		if c, err = c.Shrink(t.Context()); err != nil && touched(rank) {
			return nil
		} else if err != nil {
			return err
		}
		ranks, err := members(t, c)
		if err == nil && (!slices.IsSorted(ranks) || len(ranks) < world.Size()-2) {
			err = fmt.Errorf("ranks %v remain", ranks)
		}
		return err
	}
}

func TestShrinkEndsTheCallsThatOthersAreIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := must(pml.NewLocal(9))
		defer world.Close()
		require.NoError(t, world.Crash(5))
		var comms []*pml.Comm
		for _, rank := range []int{0, 1, 2, 3, 4, 6, 7, 8} {
			comms = append(comms, world.Comm(rank))
		}
		jobtest.Succeed(t, comms, func(c *pml.Comm) error {
			for range c.Rank() % 3 { // the dead rank's neighbours include some that enter none
				jobtest.RequireLeft(t, c.Barrier(t.Context()), 5)
			}
			ranks, err := members(t, must(c.Shrink(t.Context())))
			assert.Equal(t, []int{0, 1, 2, 3, 4, 6, 7, 8}, ranks)
			return err
		})
	})
}

func TestAShrinkThatFindsNothingWrongLeavesTheParentWorking(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		eachRank(t, job(t, 7), func(c *pml.Comm) error {
			for range 3 {
				assert.Equal(t, 7, must(c.Shrink(t.Context())).Size())
			}
			return c.Barrier(t.Context())
		})
	})
}

func TestAShrinkInPlaceOfAnotherCallLeavesTheParentBroken(t *testing.T) {
	onBothJobs(t, func(t *testing.T, job newJob) {
		eachRank(t, job(t, 3), func(c *pml.Comm) error {
			if c.Rank() == 1 {
				assert.ErrorContains(t, c.Barrier(t.Context()), "called Shrink in place of this one")
			}
			survivors := must(c.Shrink(t.Context()))
			assert.ErrorContains(t, c.Barrier(t.Context()), "called Shrink in place of this one")
			return survivors.Barrier(t.Context())
		})
	})
}

func TestARankThatIsLeftOutHearsSoThoughTheOthersHaveFreedTheParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
		jobtest.Succeed(t, n.Comms, func(world *pml.Comm) error {
			c := must(world.Dup(t.Context(), nil))
			if time.Sleep(time.Second); c.Rank() == 2 {
				n.Cut(0, 2)
				time.Sleep(time.Minute)
				jobtest.RequireLeft(t, errOf(c.Shrink(t.Context())), 0)
				return nil
			}
			assert.Equal(t, 3, must(c.Shrink(t.Context())).Size())
			return errOf(c.Free())
		})
	})
}

// Rank 0's decision reaches only rank 3. Rank 1 takes over, and finds that it cannot ask rank 3.
func TestARankThatHasADeadLeadersDecisionLearnsThatItIsLeftOut(t *testing.T) {
	for _, revoking := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
			n.Cut(1, 3)
			n.Hold(func(src, dst int, _ []byte) bool { return src == 0 && dst != 3 && time.Now().Second() > 0 })
			jobtest.Succeed(t, n.Comms, func(world *pml.Comm) error {
				if world.Rank() == 3 {
					time.Sleep(2 * time.Second)
				}
				c, err := world.Shrink(t.Context())
				switch world.Rank() {
				case 0:
					time.Sleep(time.Second)
					n.Crash(0)
				case 3:
					assert.Equal(t, 4, must(c, err).Size())
					if revoking {
						assert.NoError(t, c.Revoke())
						_, err = c.Shrink(t.Context())
					} else {
						err = c.Barrier(t.Context())
					}
					assert.ErrorContains(t, err, "the others have gone on without this rank")
				default:
					assert.Equal(t, []int{1, 2}, must(members(t, must(c, err))))
				}
				return nil
			})
		})
	}
}

func TestADecisionThatComesAfterItHasBeenOverruledIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
		n.Cut(1, 3)
		n.Hold(func(src, _ int, _ []byte) bool { return src == 0 })
		time.AfterFunc(time.Second, func() { n.Cut(0, 1); n.Cut(0, 2) })
		time.AfterFunc(time.Minute, func() { n.Hold(nil) })
		errs := jobtest.Each(n.Comms, func(c *pml.Comm) error { return errOf(c.Shrink(t.Context())) })
		require.NoError(t, errors.Join(errs[:3]...))
		require.ErrorContains(t, errs[3], "the others have gone on without this rank")
	})
}

func TestEachSideOfASplitNetworkGetsACommunicator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, sides := jobtest.NewNetwork(t, 5, jobtest.Erratic(1)), [][]int{{0, 2, 4}, {1, 3}}
		for _, a := range sides[0] {
			for _, b := range sides[1] {
				n.Cut(a, b)
			}
		}
		jobtest.Succeed(t, n.Comms, func(c *pml.Comm) error {
			ranks, err := members(t, must(c.Shrink(t.Context())))
			assert.Equal(t, sides[c.Rank()%2], ranks)
			return err
		})
	})
}

func TestManyDeathsCostEachSurvivorNoTableOfAllRanks(t *testing.T) {
	const size = 600
	var alive []int
	c := slices.DeleteFunc(jobtest.Local(t, size), func(c *pml.Comm) bool {
		if c.Rank()%50 != 7 && c.Rank()%200 != 9 {
			alive = append(alive, c.Rank())
			return false
		}
		return assert.NoError(t, c.Endpoint().Close())
	})
	before := memory().HeapAlloc
	c = createAll(t, c, (*pml.Comm).Ishrink)
	require.Less(t, memory().HeapAlloc, before+size*10<<10)

	for rank, sender := range c {
		to := (rank + 1) % len(c)
		require.NoError(t, sender.Send(t.Context(), to, 0, nil))
		require.Equal(t, rank, must(c[to].Recv(t.Context(), pml.AnySource, 0, nil)).Source)
		require.Equal(t, alive[rank], sender.Endpoint().Comm().Rank())
	}
}

func TestShrinkKeepsWeightsWithTheirProcesses(t *testing.T) {
	world := jobtest.Local(t, 4, pml.WithPolicy(policies.Weighted(policies.Shares{Weights: map[int]int{3: 3}})))
	require.NoError(t, world[1].Endpoint().Close())
	c := createAll(t, slices.Delete(world, 1, 2), (*pml.Comm).Ishrink)
	served := make([]int, 3)
	for i := range 80 {
		must(c[1+i%2].Isend(0, 0, nil))
	}
	for range 40 {
		served[must(c[0].Recv(t.Context(), pml.AnySource, 0, nil)).Source]++
	}
	require.Equal(t, []int{0, 10, 30}, served)
}

// A rank that gets an error tells nobody, so whoever has the communicator must not wait for it.
func TestAHalfMadeCommunicatorGivesErrors(t *testing.T) {
	for _, colors := range [][]int{{0, 1, 1, 1, 1, 0}, make([]int, 11)} {
		jobtest.EveryFault(t, len(colors), func(t *testing.T, _ *jobtest.Network, f jobtest.Fault) func(*pml.Comm) error {
			var mu sync.Mutex
			failed := map[int]bool{}
			return func(world *pml.Comm) error {
				color := colors[world.Rank()]
				c, err := world.Split(t.Context(), color, -world.Rank(), nil)
				if err != nil {
					mu.Lock()
					defer mu.Unlock()
					failed[color] = failed[color] || !f.Kills(world.Rank())
					return f.Explains(world.Rank(), err)
				}
				time.Sleep(time.Minute)
				mu.Lock()
				defer mu.Unlock()
				if _, _, err = c.Iprobe(pml.AnySource, 0); failed[color] && err == nil {
					if gone, _ := c.Departed(); len(gone) < c.Size()-1 {
						return errors.New("the communicator seems to work, though a member does not have it")
					}
				}
				return nil
			}
		})
	}
}

func TestASplitSendsEachRankOnlyWhatItNeeds(t *testing.T) {
	const size = 512
	for name, color := range map[string]func(rank int) int{
		"pairs": func(rank int) int { return rank / 2 }, "distant pairs": func(rank int) int { return rank % (size / 2) }, "one": func(int) int { return 0 },
	} {
		bytes, net := 0, &directNetwork{}
		for rank := range size {
			net.ranks = append(net.ranks, &directRank{net: net, rank: rank, bytes: &bytes})
		}
		c := createAll(t, jobtest.Start(t, net.ranks), func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(color(c.Rank()), 0, nil) })
		require.Less(t, bytes, 100*size, name)
		require.Equal(t, c[0].Size()-1, c[size-1].Rank(), name)
	}
}

type directNetwork struct{ ranks []*directRank }

// A directRank delivers by direct call, and counts the bytes of payloads.
type directRank struct {
	pml.Receiver
	net   *directNetwork
	rank  int
	bytes *int
}

func (r *directRank) Rank() int                         { return r.rank }
func (r *directRank) Size() int                         { return len(r.net.ranks) }
func (r *directRank) Start(receiver pml.Receiver) error { r.Receiver = receiver; return nil }
func (r *directRank) Close() error                      { return nil }

func (r *directRank) Send(dst int, h pml.Header, payload []byte) error {
	*r.bytes += len(payload)
	return r.net.ranks[dst].Deliver(r.rank, h, payload)
}

func TestIrregularGroupsInIrregularGroups(t *testing.T) {
	const size = 40
	order := rand.New(rand.NewPCG(1, 1)).Perm(size)
	eachRank(t, jobtest.Local(t, size, pml.WithLimits(jobtest.TightLimits)), func(world *pml.Comm) error {
		c := must(world.Split(t.Context(), 0, slices.Index(order, world.Rank()), nil))
		assert.Equal(t, order, must(worldRanks(t.Context(), c)))
		half := c.Rank() / (size / 2)
		assert.Equal(t, order[half*size/2:][:size/2], must(worldRanks(t.Context(), must(c.Split(t.Context(), half, 0, nil)))))
		return c.Barrier(t.Context())
	})
}

func TestAShrinkBreaksItsParentUntilItHasFoundNothingWrong(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aBarrier, c...)
		s.skip()
		s.start(s.aShrink(), c[1])
		s.noteStalls()
		assert.EqualError(t, errOf(s.children[1].Ibarrier()), "barrier: communicator is not ready: wait for the request that creates it")
		s.expect(`
			rank 1: shrink: context canceled (no word from rank 0: it, or a rank that it waits for, has not called Shrink)
			1→0 #1 fault from 1, lasting, shrink 1
			0→1 #1 fault from 1, lasting, shrink 1
			1→0 shrink 1 report without [] at 2`)
		s.start(s.aShrink(), c[0])
		s.expect(`
			rank 0: shrink ok
			0→1 shrink 1 query
			0→1 shrink 1 decision without [] at 2
			rank 1: shrink ok
			1→0 shrink 1 decision without [] at 2`)
		s.start(aBarrier, c...)
		s.expect(`
			0→1 #1 data 0
			rank 1: barrier ok
			1→0 #1 data 0
			rank 0: barrier ok`)
	})
}

func TestTheNewsOfAShrinkThatHasEndedBreaksNothing(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		s.hold(2, 3, 0)
		s.start(s.aShrink(), c...)
		s.skip()
		s.release()
		s.expect(`
			2→3 #0 fault from 2, lasting, shrink 1`)
		assert.NoError(t, schedule.Of(c[3]).Broken())
	})
}

func TestAShrinkMendsOnlyWhatItHasBrokenItself(t *testing.T) {
	for want, meanwhile := range map[string]func(s *scene, c *pml.Comm){
		"EOF": func(_ *scene, c *pml.Comm) { schedule.Of(c).Break(io.EOF, nil) },
		"rank 1 called Shrink in place of this one": func(s *scene, c *pml.Comm) { s.start(s.aShrink(), c) },
		"called Shrink in place of this one":        func(_ *scene, c *pml.Comm) { schedule.Of(c).Watch() },
	} {
		inScene(t, 2, func(s *scene, c []*pml.Comm) {
			s.start(s.aShrink(), c...)
			meanwhile(s, c[1])
			s.hold(0, 1, 3) // after the decision, so that rank 0 does not bring the news back
			assert.Contains(t, s.skip(), "rank 1: shrink ok")
			assert.ErrorContains(t, schedule.Of(c[1]).Broken(), want)
			if s.release(); len(s.calls) > 0 {
				s.start(s.aShrink(), c[0])
				s.skip()
				assert.NoError(t, schedule.Of(c[1]).Broken())
			}
		})
	}
}

func TestAShrinkReportsWhomItHasLostAndLeavesOutOneEndOfACut(t *testing.T) {
	inScene(t, 3, func(s *scene, _ []*pml.Comm) {
		c := s.dup()
		s.meet(1, 2)
		s.cut(1, 2)
		s.skip()
		s.start(s.aShrink(), c[0], c[1])
		assert.EqualError(t, errOf(c[0].Free()), "free: a collective call is in progress on the communicator; wait for it first")
		s.skip()
		s.noteStalls()
		s.start(s.aShrink(), c[2])
		s.expect(`
			rank 0: shrink on communicator 1: context canceled (no word from rank 2: it, or a rank that it waits for, has not called Shrink)
			rank 1: shrink on communicator 1: context canceled (no word from rank 0: it, or a rank that it waits for, has not called Shrink)
			2→0 child shrink 1 report without [1] at 0
			0→1 child shrink 1 probe
			0→2 child shrink 1 probe
			1→0 child shrink 1 alive
			2→0 child shrink 1 alive
			rank 0: shrink ok
			0→1 child shrink 1 decision without [2] at 0
			rank 1: shrink ok
			0→2 child shrink 1 decision without [2] at 0
			rank 2: shrink on communicator 1: the others have gone on without this rank, as it is cut off from one of them: rank 1 has failed: cut
			1→0 child shrink 1 decision without [2] at 0
			2→0 child shrink 1 decision without [2] at 0`)
		s.noteChildren(0, 1, 2)
		s.start(aBarrier, c[0])
		s.expect(`
			rank 0's child: rank 0 of 2
			rank 1's child: rank 1 of 2
			rank 2's child: the others have gone on without this rank, as it is cut off from one of them: rank 1 has failed: cut
			rank 0: barrier on communicator 1: rank 2 has failed: cut (as rank 1 found)`)
	})
}

func TestAShrinkGoesOnWhenItsLeaderDies(t *testing.T) {
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.start(s.aShrink(), c[1], c[2])
		s.skip()
		s.crash(0)
		s.expect(`
			1 loses 0
			2 loses 0
			1→2 shrink 1 query
			2→1 shrink 1 report without [0] at 1
			rank 1: shrink ok
			1→2 shrink 1 decision without [0] at 1
			rank 2: shrink ok
			2→1 shrink 1 decision without [0] at 1`)
		assert.Error(t, schedule.Of(c[1]).Broken())
	})
}

func TestARankThatHasFreedTheParentStillAnswersForItsShrink(t *testing.T) {
	inScene(t, 3, func(s *scene, _ []*pml.Comm) {
		c := s.dup()
		s.hold(0, 2, 0)
		s.start(s.aShrink(), c...)
		s.skip()
		must(c[1].Free())
		must(c[2].Issend(1, 0, nil))
		s.expect("1→2 reject")
		s.crash(0)
		s.expect(`
			1 loses 0
			2 loses 0
			2→1 child shrink 1 report without [0] at 1
			1→2 child shrink 1 decision without [] at 1
			rank 2: shrink ok`)
	})
}

// Rank 0's decision has all four ranks. Ranks 1 and 2 lose it, and go on without it and rank 3.
func TestARankThatIsOverruledEndsTheCommunicatorOfItsDecision(t *testing.T) {
	for _, late := range []bool{false, true} {
		inScene(t, 4, func(s *scene, c []*pml.Comm) {
			s.hold(0, 1, 0)
			s.hold(0, 2, 0)
			if late {
				s.hold(0, 3, 0)
			}
			s.start(s.aShrink(), c...)
			s.skip()
			s.cut(1, 3)
			s.cut(0, 1)
			s.cut(0, 2)
			lines := s.skip()
			s.release()
			assert.Contains(t, append(lines, s.skip()...), "3→2 child #0 fault from 3, void")
			assert.ErrorContains(t, errOf(s.children[3].Ibarrier()), "the others have gone on without this rank, as it is cut off from one of them")
			assert.Equal(t, 2, s.children[1].Size())
		})
	}
}

func TestACauseThatReplacesAShrinkFailsTheSameCalls(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(s.aShrink(), c[1])
		s.start(aBarrier, c[1])
		schedule.Of(c[1]).Break(io.EOF, nil)
		s.hold(0, 1, 0)
		s.skip()
		s.start(aBarrier, c[0])
		s.expect("rank 0: barrier: EOF")
		s.release()
		s.start(s.aShrink(), c[0])
		assert.Contains(t, s.skip(), "0→1 shrink 1 decision without [] at 0")
	})
}
