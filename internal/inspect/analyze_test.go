package inspect

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// randomJob has ranks that compute, or whose goroutines wait in receives and in one barrier.
func randomJob(random *rand.Rand) []*View {
	views := make([]*View, 2+random.IntN(5))
	for i := range views {
		v := &View{Rank: i, Comms: []Comm{{ID: World, Size: len(views)}}, Goroutines: new(Goroutines)}
		for range (random.IntN(8) + 4) / 5 {
			o := Op{Call: "recv", Stage: Posted, Comm: World, Peer: random.IntN(len(views)+1) - 1}
			if random.IntN(4) == 0 && v.Comms[0].Entered == 0 {
				o, v.Comms[0].Entered = Op{Call: "barrier", Stage: Collective, Comm: World, Peer: Any, Number: 1}, 1
			}
			v.Sleepers++
			v.Blocked = append(v.Blocked, Call{Serial: uint64(v.Sleepers), Ops: []Op{o}})
		}
		if random.IntN(10) == 0 {
			v.Goroutines = &Goroutines{Others: 1, Doing: []string{"running"}}
		}
		views[i] = v
	}
	return views
}

// neverRun plays the job out: each rank that can run does all that anyone could want of it.
func neverRun(views []*View) (never []int) {
	runs := make([]bool, len(views))
	wakes := func(c Call) bool {
		if o := c.Ops[0]; o.Stage == Collective {
			return !slices.ContainsFunc(views, func(v *View) bool { return v.Comms[0].Entered == 0 && !runs[v.Rank] })
		} else if o.Peer != Any {
			return runs[o.Peer]
		}
		return slices.Contains(runs, true)
	}
	for range views {
		for i, v := range views {
			runs[i] = runs[i] || len(v.Blocked) == 0 || v.Goroutines.Others > 0 || slices.ContainsFunc(v.Blocked, wakes)
		}
	}
	for i := range views {
		if !runs[i] {
			never = append(never, i)
		}
	}
	return never
}

func TestADeadlockIsReportedIfAndOnlyIfSomeRankCanNeverRun(t *testing.T) {
	random, deadlocks := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		look := Look{Views: randomJob(random)}
		never, report := neverRun(look.Views), Analyze(look, look)
		var blamed []int
		for _, f := range report.Findings {
			if f.Kind == Deadlock {
				blamed = append(blamed, f.Ranks...)
			}
		}
		require.Equal(t, len(never) > 0, len(blamed) > 0, "%v never run:\n%v", never, report)
		require.Subset(t, never, blamed)
		deadlocks += min(1, len(blamed))
	}
	assert.InDelta(t, 1500, deadlocks, 1000, "both kinds of job must be common")
}

func TestARankThatChangedBetweenTheLooksIsInNoDeadlock(t *testing.T) {
	look := func(change func(*View)) (l Look) {
		for rank := range 2 {
			l.Views = append(l.Views, &View{
				Rank: rank, Sleepers: 1, Comms: []Comm{{ID: World, Size: 2}}, Goroutines: new(Goroutines),
				Blocked: []Call{{Serial: 1, Ops: []Op{{Stage: Posted, Comm: World, Peer: 1 - rank}}}},
			})
		}
		change(l.Views[0])
		return l
	}
	same := look(func(*View) {})
	require.Contains(t, Analyze(same, same).String(), "deadlock:")
	for name, change := range map[string]func(*View){
		"moved a message":        func(v *View) { v.Activity++ },
		"woke and slept again":   func(v *View) { v.Blocked[0].Serial++ },
		"polled":                 func(v *View) { v.Polling = true },
		"has an unlisted wait":   func(v *View) { v.Blocked[0].Partial = true },
		"has an unlisted call":   func(v *View) { v.Sleepers++ },
		"waits in another world": func(v *View) { v.Goroutines.Blocked = 2 },
		"was not looked into":    func(v *View) { v.Goroutines = nil },
		"closed":                 func(v *View) { v.Closed = true },
	} {
		assert.NotContains(t, Analyze(same, look(change)).String(), "deadlock", name)
	}
}

func TestTheSummarySaysHowLongTheRanksThatAnsweredHaveBeenQuiet(t *testing.T) {
	closed := &View{Closed: true}
	quiet := func(rank int, d time.Duration) *View { return &View{Rank: rank, Quiet: d} }
	for want, views := range map[string][]*View{
		"2 ranks: 2 gone.":           {closed, closed},
		"2 ranks: 2 silent.":         {nil, nil},
		"2 ranks: 1 silent, 1 gone.": {closed, nil},
		"3 ranks: 2 outside the library, 1 gone. No message has moved for at least 3s.": {
			closed, quiet(1, 3*time.Second), quiet(2, time.Minute),
		},
		"2 ranks: 1 outside the library, 1 silent. No message has moved for at least 1m0s.": {nil, quiet(1, time.Minute)},
	} {
		look := Look{Views: views}
		assert.Equal(t, want, Analyze(look, look).Summary)
	}
	moved := Analyze(Look{Views: []*View{{}}}, Look{Views: []*View{{Activity: 1}}})
	assert.Equal(t, "1 rank: 1 moving messages.", moved.Summary)
}

func TestTheTableHasARowForEachRank(t *testing.T) {
	report := scene{
		job: waits{{recvFrom(3), recvFrom(1), recvFrom(Any), sendTo(3, Held)}, {barrier(1)}, {}, {}, {}, {}, {}},
		both: func(v []*View) {
			v[0].Host, v[0].PID = "a\tb", 70
			v[0].Peers = []Peer{{Stored: 1, Held: 10}, {Lane: Lane{Peer: 1}, Stored: 2, Held: 20}}
			v[0].Blocked = append(v[0].Blocked, Call{Serial: 2, Waited: time.Minute, Ops: []Op{recvFrom(2)}}, Call{Serial: 3, Ops: []Op{recvFrom(Any)}})
			v[0].Comms[0].Name, v[2].Polling, v[5], v[6].Closed = "all\n", true, nil, true
		},
		second: func(v []*View) { v[4].Activity++ },
	}.report()
	const on = `tag 0, on communicator "all\n"`
	idle := func(rank int, s State) Rank { return Rank{Rank: rank, State: s, WaitsFor: []int{}, Waits: []string{}} }
	assert.Equal(t, []Rank{
		{State: Blocked, Host: "a\ufffdb", PID: 70, WaitsFor: []int{1, 2, 3}, Waited: time.Minute, Unexpected: 3, Held: 30, Waits: []string{
			"recv from one of ranks 1, 3, " + on + " or recv from any source, " + on + " or send of 8 bytes to rank 3, " + on + ", held by flow control",
			"recv from rank 2, " + on, "recv from any source, " + on,
		}},
		{Rank: 1, State: Blocked, WaitsFor: []int{0, 2, 3, 4, 5, 6}, Waits: []string{
			`barrier, collective call 1 on communicator "all\n", which ranks 0, 2-6 may not have entered`,
		}},
		idle(2, Polling), idle(3, Outside), idle(4, Active), idle(5, Unreachable), idle(6, Departed),
	}, report.Ranks)
	assert.Equal(t, "7 ranks: 1 moving messages, 2 blocked, 1 polling, 1 outside the library, 1 silent, 1 gone.", report.Summary)
}

func TestKnotsAreTheComponentsThatNoEdgeLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		size := 1 + random.IntN(8)
		g, stuck, among := graph{edges: make([][]int, size)}, make([]bool, size), make([][]int, size)
		for v := range size {
			stuck[v] = random.IntN(6) > 0
		}
		for range random.IntN(2 * size) {
			v, w := random.IntN(size), random.IntN(size)
			if g.edges[v] = append(g.edges[v], w); stuck[w] {
				among[v] = append(among[v], w)
			}
		}
		var want [][]int
		for v := range size {
			ahead := reach(among, []int{v})
			if stuck[v] && ahead[0] == v && !slices.ContainsFunc(ahead, func(w int) bool { return !slices.Contains(reach(among, []int{w}), v) }) {
				want = append(want, ahead)
			}
		}
		require.Equal(t, want, g.knots(stuck), "%v of %v", stuck, g.edges)
	}
}

func TestAViewFitsAJobThatHasAllItsRanks(t *testing.T) {
	for name, naming := range map[string]func(rank int) View{
		"itself":    func(r int) View { return View{Rank: r} },
		"a call":    func(r int) View { return View{Blocked: []Call{{Ops: []Op{sendTo(r, Held)}}}} },
		"a request": func(r int) View { return View{Pending: []Op{sendTo(r, Announced)}} },
		"a probe":   func(r int) View { return View{Probed: []Op{sendTo(r, Moving)}} },
		"a member":  func(r int) View { return View{Comms: []Comm{{Members: []int{0, r}}}} },
		"a step":    func(r int) View { return View{Comms: []Comm{{Active: []Op{sendTo(r, Moving)}}}} },
		"a backlog": func(r int) View { return View{Comms: []Comm{{Waiting: []Backlog{{Source: r}}}}} },
		"a peer":    func(r int) View { return View{Peers: []Peer{{Lane: Lane{Peer: r}}}} },
	} {
		for rank, fits := range map[int]bool{-1: false, 0: true, 2: true, 3: false} {
			v := naming(rank)
			assert.Equal(t, fits, v.Fits(3), "%s, rank %d", name, rank)
		}
	}
	for rank, fits := range map[int]bool{-2: false, Any: true, 2: true, 3: false} {
		assert.Equal(t, fits, (&View{Pending: []Op{recvFrom(rank)}}).Fits(3), "a receive from %d", rank)
		assert.Equal(t, fits, (&View{Pending: []Op{bcastFrom(rank)}}).Fits(3), "a broadcast from %d", rank)
	}
}
