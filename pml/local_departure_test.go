package pml_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// closingWorlds are what each rank is doing when the ranks begin to close.
var closingWorlds = map[string]func(c *pml.Comm){
	"idle":      func(*pml.Comm) {},
	"wildcard":  func(c *pml.Comm) { must(c.Irecv(pml.AnySource, 0, nil)) },
	"neighbour": func(c *pml.Comm) { must(c.Irecv((c.Rank()+1)%c.Size(), 0, nil)) },
	"star":      func(c *pml.Comm) { must(c.Isend(0, 0, nil)) },
	"asked":     func(c *pml.Comm) { c.Departed() },
	"watching":  func(c *pml.Comm) { _ = c.WatchFailures() },
}

func closeOneByOne(t testing.TB, n int, doing func(*pml.Comm)) func() {
	_, c := newWorld(t, n)
	for _, c := range c {
		doing(c)
	}
	return func() {
		for rank := n - 1; rank >= 0; rank-- {
			require.NoError(t, c[rank].Endpoint().Close())
		}
	}
}

func TestRanksThatCloseOneByOneTakeLinearMemory(t *testing.T) {
	for name, doing := range closingWorlds {
		require.Less(t, allocated(closeOneByOne(t, 1000, doing)), 20*allocated(closeOneByOne(t, 100, doing)), name)
	}
}

func TestARankOfAWorldKnowsOfDeparturesThatItWasNotToldOf(t *testing.T) {
	w, c := newWorld(t, 6)
	require.NoError(t, c[1].Endpoint().Close())
	for _, rank := range []int{3, 2} {
		_, changed := c[0].Departed()
		require.NoError(t, w.Crash(rank))
		select {
		case <-changed:
		default:
			t.Fatalf("no news of rank %d", rank)
		}
	}
	gone, _ := c[4].Departed()
	require.Equal(t, "[rank 1 has closed rank 2 has failed: it crashed rank 3 has failed: it crashed]", fmt.Sprint(gone))
	require.Equal(t, "rank 1 has closed", peerAt(c[5], 1).Left)
	gone, _ = c[3].Departed()
	require.Len(t, gone, 1, "a rank that has left hears no more")
}

func TestAMessageInAnInboxOutlivesASenderThatWasNeverHeardFrom(t *testing.T) {
	c := jobtest.Local(t, 2)
	pml.OpenInbox(c[0])
	require.NoError(t, c[1].Send(t.Context(), 0, 0, nil))
	require.NoError(t, c[1].Endpoint().Close())
	require.NoError(t, errOf(c[0].Recv(t.Context(), 1, 0, nil)))
}

// postMany has rank 0 post n receives that name rank 1 or nobody, each with its own tag, and one that names rank 2.
func postMany(t testing.TB, n int) (c []*pml.Comm, named *pml.Request) {
	c = jobtest.Local(t, 4)
	for tag := range n {
		must(c[0].Irecv([]int{1, pml.AnySource}[tag%2], tag, nil))
	}
	return c, must(c[0].Irecv(2, 0, nil))
}

func TestADepartureLooksOnlyAtTheReceivesThatNameTheRank(t *testing.T) {
	c, named := postMany(t, 20_000)
	require.Less(t, allocated(func() { require.NoError(t, c[2].Endpoint().Close()) }), uint64(20_000))
	_, _, err := named.Test()
	jobtest.RequireLeft(t, err, 2)
}

func BenchmarkCloseOneByOne(b *testing.B) {
	for name, doing := range closingWorlds {
		for _, n := range []int{3000, 30_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					closeAll := closeOneByOne(b, n, doing)
					b.StartTimer()
					closeAll()
				}
			})
		}
	}
}

func TestDepartedAgreesWithAPlainListAtEveryRank(t *testing.T) {
	const n = 6
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		w, world := newWorld(t, n)
		halves := createAll(t, world, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(c.Rank()%2, -c.Rank(), nil) })
		var known [n][n]string // what each rank has been told of each
		var left [n]bool
		learn := func(rank, of int, how string) {
			if !left[rank] && known[rank][of] == "" {
				known[rank][of] = how
			}
		}
		for range 8 {
			asker, a, b := random.IntN(n), random.IntN(n), random.IntN(n)
			before, changed := halves[asker].Departed()
			how := ""
			switch random.IntN(3) {
			case 0:
				how = "has closed"
				require.NoError(t, world[a].Endpoint().Close())
			case 1:
				how = "has failed: it crashed"
				require.NoError(t, w.Crash(a))
			default:
				if a != b && !left[a] && !left[b] {
					require.NoError(t, w.Cut(a, b))
					learn(a, b, "has failed: the link to it was cut")
					learn(b, a, "has failed: the link to it was cut")
				}
			}
			if how != "" && !left[a] {
				left[a] = true
				for rank := range n {
					learn(rank, a, how)
				}
			}
			if after, _ := halves[asker].Departed(); len(after) > len(before) || left[asker] {
				require.True(t, hasFired(changed), "seed %d", seed)
			} else if a%2 != asker%2 {
				require.False(t, hasFired(changed), "seed %d", seed)
			}
			for rank := range n {
				for c, members := range map[*pml.Comm][]int{world[rank]: {0, 1, 2, 3, 4, 5}, halves[rank]: {4 + rank%2, 2 + rank%2, rank % 2}} {
					var want []string
					for i, member := range members {
						if how := known[rank][member]; how != "" {
							want = append(want, fmt.Sprintf("rank %d %s", i, how))
						}
					}
					gone, _ := c.Departed()
					require.Equal(t, fmt.Sprint(want), fmt.Sprint(gone), "seed %d, rank %d", seed, rank)
				}
			}
		}
	}
}
