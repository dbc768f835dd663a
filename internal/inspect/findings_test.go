package inspect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// blockedIn returns a job in which each rank sleeps in one operation, or else is outside the library.
func blockedIn(ops ...Op) (views []*View) {
	for rank, o := range ops {
		v := &View{Rank: rank, Comms: []Comm{{ID: World, Size: len(ops)}, {ID: "other", Size: len(ops)}}, Goroutines: new(Goroutines)}
		if o.Comm = World; o.Stage != "" {
			v.Sleepers, v.Blocked = 1, []Call{{Serial: 1, Ops: []Op{o}}}
		}
		views = append(views, v)
	}
	return views
}

func recvFrom(source int) Op { return Op{Call: "recv", Stage: Posted, Peer: source} }

func TestWhatAReportSaysAndLeavesOut(t *testing.T) {
	backlog := func(source, passedOver int) []Backlog {
		return []Backlog{{Source: source, Count: 1, Tags: []int{0}, PassedOver: passedOver}}
	}
	bcastFrom := func(parent int) Op { return Op{Stage: Collective, Comm: World, Peer: parent, Number: 1} }
	for name, c := range map[string]struct {
		ops       []Op
		change    func(v []*View)
		says, not string
	}{
		"a large send whose envelope no longer waits": {
			ops: []Op{{Stage: Announced, Peer: 1, Tag: 5}, recvFrom(0)}, says: "waiting:", not: "deadlock",
		},
		"data that is moving": {ops: []Op{{Stage: Moving, Peer: 1}, recvFrom(0)}, says: "waiting:", not: "deadlock"},
		"a message on its way in a communicator's own reserve": {
			[]Op{recvFrom(1), recvFrom(0)}, func(v []*View) { v[0].Comms[0].Lanes = []Lane{{Peer: 1, Spent: [2]int{1, 0}}} }, "waiting:", "deadlock",
		},
		"a wildcard whose other sender has left": {
			[]Op{recvFrom(Any), recvFrom(0), {}}, func(v []*View) { v[2].Closed = true }, "deadlock: ranks 0, 1 ", "awaited",
		},
		"a shrink without a rank that has left": {
			[]Op{{Stage: Collective, Peer: Any, Number: 1, Shrink: true}, {}, {}},
			func(v []*View) { v[0].Comms[0].Shrinks, v[2].Closed = 1, true }, "which rank 1 has not entered", "for rank 2",
		},
		"a broadcast that needs only its root": {
			[]Op{{}, bcastFrom(0), bcastFrom(1), {}},
			func(v []*View) {
				for rank := 1; rank <= 2; rank++ {
					v[rank].Comms[0].Entered, v[rank].Comms[0].Active = 1, v[rank].Blocked[0].Ops
				}
			},
			"awaited: ranks 1, 2 wait for rank 0,", "3 ha",
		},
		"the wrong communicator": {
			[]Op{recvFrom(1), {}}, func(v []*View) { v[0].Comms[1].Waiting = backlog(1, 0) }, "is the communicator wrong?", "deadlock",
		},
		"the wrong source": {
			[]Op{recvFrom(1), recvFrom(2), {}}, func(v []*View) { v[0].Comms[0].Waiting = backlog(2, 0) }, "is the source wrong?", "deadlock",
		},
		"a sender that is passed over, beside one that waits its turn": {
			[]Op{{}, {}, {}}, func(v []*View) { v[0].Comms[0].Waiting = append(backlog(1, 30), backlog(2, 31)...) }, "passed over: rank 2,", "rank 1",
		},
		"a sender that is held by a silent rank, and one that only awaits a grant": {
			[]Op{{}, {}, {}},
			func(v []*View) {
				v[0].Peers, v[2] = []Peer{{Lane: Lane{Peer: 1}, Held: 1}, {Lane: Lane{Peer: 2}, Held: 1}}, nil
			},
			"rank 0 is held by rank 2", "by rank 1",
		},
		"a select on a request": {
			[]Op{{}, recvFrom(0)},
			func(v []*View) { v[0].Pending = []Op{{Stage: Posted, Comm: World, Peer: 1, Selected: true}} }, "rank 0 waits on a channel", "deadlock",
		},
		"six deadlocks": {
			ops:  []Op{recvFrom(0), recvFrom(1), recvFrom(2), recvFrom(3), recvFrom(4), recvFrom(5)},
			says: "deadlock: and 2 more of this kind, about ranks 4, 5", not: "rank 4 waits",
		},
		"a host whose name moves the cursor": {
			[]Op{recvFrom(1), {}}, func(v []*View) { v[1].PID, v[1].Host = 7, "a\x1b[2J" }, "(pid 7 on a", "\x1b",
		},
	} {
		look := Look{Views: blockedIn(c.ops...)}
		if c.change != nil {
			c.change(look.Views)
		}
		report := Analyze(look, look).String()
		assert.Contains(t, report, c.says, name)
		assert.NotContains(t, report, c.not, name)
	}
}

func TestABusyRanksWildcardWaitsForNobody(t *testing.T) {
	first, second := blockedIn(recvFrom(Any), recvFrom(0), Op{}), blockedIn(recvFrom(Any), recvFrom(0), Op{})
	second[0].Activity++
	assert.NotContains(t, Analyze(Look{Views: first}, Look{Views: second}).String(), "for rank 2")
}

func TestAServerAtWorkMayYetAnswer(t *testing.T) {
	server := module + "rma.(*server[...]).handle(0x1)\n\t/m/rma/server.go:9\n"
	const ancestor = "[originating from goroutine 1]:\nmain.main(...)\n\t/app/main.go:5\n"
	dump := []string{
		"goroutine 7 [runnable]:\n" + server,
		"goroutine 8 [select]:\n" + server,
		"goroutine 9 [IO wait]:\n" + module + "transport/tcp.read(0x1)\n\t/m/transport/tcp/read.go:3\n" + ancestor,
	}
	assert.Equal(t, &Goroutines{Others: 1, Doing: []string{"running in rma.(*server[...]).handle at server.go:9"}},
		parseGoroutines(strings.Join(dump, "\n")))
}
