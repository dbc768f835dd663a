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
	} {
		look := Look{Views: views}
		assert.Equal(t, want, Analyze(look, look).Summary)
	}
	moved := Analyze(Look{Views: []*View{{}}}, Look{Views: []*View{{Activity: 1}}})
	assert.Equal(t, "1 rank: 1 moving messages.", moved.Summary)
}

func TestARanksRowAddsUpItsPeers(t *testing.T) {
	look := Look{Views: []*View{{Peers: []Peer{{Stored: 1, Held: 10}, {Lane: Lane{Peer: 1}, Stored: 2, Held: 20}}}, {Rank: 1}}}
	row := Analyze(look, look).Ranks[0]
	assert.Equal(t, []int{3, 30}, []int{row.Unexpected, row.Held})
}

func TestOnlyTheProgramsOwnLocksMakeAGoroutinePassive(t *testing.T) {
	const lock = "goroutine 7 [sync.Mutex.Lock, 2 minutes]:\nsync.(*Mutex).Lock(...)\n\t/go/src/sync/mutex.go:46\n"
	const caller = "myapp/solver.step({0xc0ffee, 0x8})\n\t/home/my app/step.go:12 +0x1d\n"
	assert.Equal(t, &Goroutines{Parked: []string{"sync.Mutex.Lock in solver.step at step.go:12"}}, parseGoroutines(lock+caller))
	assert.Equal(t, &Goroutines{Others: 1, Doing: []string{"sync.Mutex.Lock in solver.step at step.go:12"}},
		parseGoroutines(lock+module+"pml.(*Endpoint).lock(0x1)\n\t/m/pml/inbox.go:14\n"+caller))
}
