package pml_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// A stubborn policy always chooses rank 2.
type stubborn struct{}

func (stubborn) NewScheduler() match.Scheduler { return stubborn{} }
func (stubborn) Open(int) match.Chooser        { return stubborn{} }
func (stubborn) Add(match.Candidate)           {}
func (stubborn) Replace(_, _ match.Candidate)  {}
func (stubborn) Remove(match.Candidate)        {}
func (stubborn) Choose() int                   { return 2 }

func TestAPolicysWrongAnswerLosesNoMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 3, pml.WithPolicy(stubborn{}))
		var blocked errgroup.Group
		blocked.Go(func() error { return errOf(c[0].Probe(t.Context(), pml.AnySource, 0)) })
		synctest.Wait()
		must(c[1].Isend(0, 0, nil))
		require.ErrorAs(t, blocked.Wait(), new(*match.ChoiceError))

		calls := receiveCalls(t.Context(), c[0])
		for _, name := range []string{"Recv", "Probe", "Mprobe", "Iprobe", "Improbe", "RecvNew"} {
			assert.ErrorAs(t, calls[name](pml.AnySource, 0), new(*match.ChoiceError), name)
		}
		require.ErrorAs(t, errOf(must(c[0].Irecv(pml.AnySource, 0, nil)).Wait(t.Context())), new(*match.ChoiceError))
		must(c[0].Recv(t.Context(), 1, 0, nil))
	})
}

// servedByProcess has each of the other ranks keep a backlog at one, and returns
// how many of the first receives went to each, by world rank.
func servedByProcess(t *testing.T, comms []*pml.Comm, server, receives int) map[int]int {
	t.Helper()
	worldRank := map[int]int{}
	for process, c := range comms {
		if c == nil || process == server {
			continue
		}
		worldRank[c.Rank()] = process
		for range receives {
			must(c.Isend(comms[server].Rank(), 0, nil))
		}
	}
	served := map[int]int{}
	for i := range receives * len(worldRank) {
		if st := must(comms[server].Recv(t.Context(), pml.AnySource, 0, nil)); i < receives {
			served[worldRank[st.Source]]++
		}
	}
	return served
}

// reversedWithout splits the communicator of each process but one, which it leaves
// out, and numbers the rest backwards.
func reversedWithout(t *testing.T, comms []*pml.Comm, out int, policy match.Policy) []*pml.Comm {
	t.Helper()
	children := make([]*pml.Comm, len(comms))
	var requests []*pml.Request
	for process, c := range comms {
		if c == nil {
			continue
		}
		color := 0
		if process == out {
			color = -1
		}
		child, r, err := c.Isplit(color, -c.Rank(), policy)
		require.NoError(t, err)
		children[process], requests = child, append(requests, r)
	}
	require.NoError(t, pml.WaitAll(t.Context(), requests...))
	return children
}

func weighted(weights map[int]int) match.Policy {
	return policies.Weighted(policies.Shares{Weights: weights})
}

func TestWeightsFollowTheirProcesses(t *testing.T) {
	world := jobtest.Local(t, 6, pml.WithPolicy(weighted(map[int]int{1: 2, 3: 4, 5: 3})))
	split := reversedWithout(t, world, 5, nil)
	assert.Equal(t, map[int]int{1: 10, 2: 5, 3: 20, 4: 5}, servedByProcess(t, split, 0, 40))
	nested := reversedWithout(t, split, 1, nil)
	assert.Equal(t, map[int]int{2: 5, 3: 20, 4: 5}, servedByProcess(t, nested, 0, 30))

	dup := dupAll(t, reversedWithout(t, world, -1, nil))
	for _, comms := range [][]*pml.Comm{world, dup} {
		assert.Equal(t, map[int]int{1: 4, 2: 2, 3: 8, 4: 2, 5: 6}, servedByProcess(t, comms, 0, 22))
	}
}

func TestGroupsAndChangesOfWeightFollowTheirProcesses(t *testing.T) {
	adjustable, setWeight := policies.Adjustable(policies.Shares{Weights: map[int]int{1: 1}})
	split := reversedWithout(t, jobtest.Local(t, 5, pml.WithPolicy(adjustable)), 4, nil)
	require.NoError(t, setWeight(1, 4))
	assert.Equal(t, map[int]int{1: 20, 2: 5, 3: 5}, servedByProcess(t, split, 0, 30))

	grouped := policies.Grouped([][]int{{1, 4}}, weighted(map[int]int{0: 2}))
	split = reversedWithout(t, jobtest.Local(t, 5, pml.WithPolicy(grouped)), 4, nil)
	assert.Equal(t, map[int]int{1: 20, 2: 5, 3: 5}, servedByProcess(t, split, 0, 30))
}

func TestAPolicyGivenToSplitNamesTheNewRanks(t *testing.T) {
	split := reversedWithout(t, jobtest.Local(t, 5), 4, weighted(map[int]int{0: 4}))
	assert.Equal(t, map[int]int{1: 5, 2: 5, 3: 20}, servedByProcess(t, split, 0, 30))
	nested := reversedWithout(t, split, 1, nil)
	assert.Equal(t, map[int]int{2: 5, 3: 20}, servedByProcess(t, nested, 0, 25))
}

func TestASettingForARankThatDoesNotExistIsAnError(t *testing.T) {
	adjustable, _ := policies.Adjustable(policies.Shares{Weights: map[int]int{3: 1}})
	for want, policy := range map[string]match.Policy{
		"policy weighted has a weight":   weighted(map[int]int{2: 2, 3: 2}),
		"policy adjustable has a weight": adjustable,
		"policy grouped has a group":     policies.Grouped([][]int{{3}}, policies.RoundRobin()),
	} {
		want += " for rank 3, which does not exist: want 0 to 2"
		require.EqualError(t, errOf(pml.NewLocal(3, pml.WithPolicy(policy))), want)
		require.ErrorContains(t, errOf(jobtest.Local(t, 3)[0].Dup(t.Context(), policy)), want)

		world := jobtest.Local(t, 7)
		var ranks errgroup.Group
		for rank, c := range world {
			ranks.Go(func() error {
				if _, err := c.Split(t.Context(), rank%2, 0, policy); rank%2 == 0 {
					assert.NoError(t, err, "its color has four ranks")
				} else {
					assert.ErrorContains(t, err, want)
				}
				return c.Barrier(t.Context())
			})
		}
		require.NoError(t, ranks.Wait())
	}
}

func TestARequestSetKeepsToInheritedGroupsAndToPriorities(t *testing.T) {
	for _, c := range []struct {
		policy match.Policy
		want   []int // world ranks, each of which sends with its own as the tag
	}{
		{policies.Grouped([][]int{{3}}, policies.RoundRobin()), []int{1, 3, 2, 3, 1, 3}},
		{policies.TagPriority(map[int]int{3: 2}), []int{3, 3, 1, 3, 3, 2}},
	} {
		split := reversedWithout(t, jobtest.Local(t, 5, pml.WithPolicy(c.policy)), 4, nil)
		var pool []*pml.Request
		for range 12 {
			pool = append(pool, must(split[0].Irecv(pml.AnySource, pml.AnyTag, nil)))
		}
		set := pml.NewRequestSet(pool...)
		for i := range pool {
			must(split[1+i/4].Isend(split[0].Rank(), 1+i/4, nil))
		}
		var got []int
		for range c.want {
			_, st, err := set.Wait(t.Context())
			require.NoError(t, err)
			got = append(got, st.Tag)
		}
		assert.Equal(t, c.want, got, "%v", c.policy)
	}
}
