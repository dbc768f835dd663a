package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/testkit/golden"
)

// waits has, for each rank, the operations of the call that it sleeps in. With none, it is outside the library.
type waits [][]Op

// A scene is a job at two looks. Its ranks have the communicators "world" and "other".
type scene struct {
	name         string
	job          waits
	both, second func(v []*View) // change the views
	looks        func(first, second *Look)
}

func (s scene) look() (l Look) {
	for rank, ops := range s.job {
		v := &View{Rank: rank, Comms: []Comm{{ID: World, Size: len(s.job)}, {ID: "other", Size: len(s.job)}}, Goroutines: new(Goroutines)}
		if len(ops) > 0 {
			v.Sleepers, v.Blocked = 1, []Call{{Serial: 1, Ops: slices.Clone(ops)}}
		}
		for _, o := range ops {
			c := &v.Comms[slices.Index([]string{World, "other"}, o.Comm)]
			if o.Shrink {
				c.Shrinks, c.Active = o.Number, append(c.Active, o)
			} else if o.Stage == Collective {
				c.Entered, c.Active = o.Number, append(c.Active, o)
			}
		}
		l.Views = append(l.Views, v)
	}
	if s.both != nil {
		s.both(l.Views)
	}
	return l
}

func (s scene) report() Report {
	first, second := s.look(), s.look()
	if s.second != nil {
		s.second(second.Views)
	}
	if s.looks != nil {
		s.looks(&first, &second)
	}
	return Analyze(first, second)
}

// checkFindings compares what is found in each scene with a file in testdata. A finding's Ranks follow its kind.
func checkFindings(t *testing.T, file string, scenes []scene) {
	var text strings.Builder
	for _, s := range scenes {
		fmt.Fprintln(&text, "#", s.name)
		for _, f := range s.report().Findings {
			fmt.Fprintf(&text, "%s %v: %s\n", f.Kind, f.Ranks, strings.Join(append([]string{f.Text}, f.Details...), "\n  "))
		}
		fmt.Fprintln(&text)
	}
	golden.Equal(t, file, text.String())
}

func recvFrom(source int) Op     { return Op{Call: "recv", Stage: Posted, Comm: World, Peer: source} }
func sendTo(dst int, s Stage) Op { return Op{Call: "send", Stage: s, Comm: World, Peer: dst, Size: 8} }
func barrier(number uint64) Op {
	return Op{Call: "barrier", Stage: Collective, Comm: World, Peer: Any, Number: number}
}
func bcastFrom(parent int) Op {
	return Op{Call: "bcast", Stage: Collective, Comm: World, Peer: parent, Number: 1}
}
func shrink(number uint64) Op {
	return Op{Call: "shrink", Stage: Collective, Comm: World, Peer: Any, Number: number, Shrink: true}
}

func (o Op) tagged(tag int) Op { o.Tag = tag; return o }
func (o Op) onOther() Op       { o.Comm = "other"; return o }

func backlog(source int, tags ...int) []Backlog {
	return []Backlog{{Source: source, Count: len(tags), Tags: tags}}
}
func spent(peer, envelopes int) Lane   { return Lane{Peer: peer, Spent: [2]int{envelopes}} }
func charged(peer, envelopes int) Lane { return Lane{Peer: peer, Charged: [2]int{envelopes}} }

func moving(ranks ...int) func([]*View) {
	return func(v []*View) {
		for _, rank := range ranks {
			v[rank].Activity++
		}
	}
}

func madeBy(maker string) func([]*View) {
	return func(views []*View) {
		for _, v := range views {
			v.Comms[1].Maker = maker
		}
	}
}

var pair = waits{{recvFrom(1)}, {recvFrom(0)}}

func TestWhichWaitsMakeADeadlock(t *testing.T) {
	inOwnReserve := func(v []*View) { v[0].Comms[0].Lanes = []Lane{spent(1, 1)} }
	checkFindings(t, "deadlocks.txt", []scene{
		{name: "two receives, and a rank behind them", job: waits{{recvFrom(1)}, {recvFrom(0)}, {recvFrom(1)}}},
		{name: "a wildcard alone in its job", job: waits{{recvFrom(Any)}}},
		{name: "a wildcard whose other sender has left", job: waits{{recvFrom(Any)}, {recvFrom(0)}, {}}, both: func(v []*View) { v[2].Closed = true }},
		{name: "a wildcard whose senders have all left", job: waits{{recvFrom(Any), recvFrom(0)}, {}}, both: func(v []*View) { v[1].Closed = true }},
		{
			name: "a wildcard on a communicator of two, whose members and name one rank gives", job: waits{{recvFrom(Any).onOther()}, {recvFrom(0)}, {}},
			both: func(v []*View) {
				v[0].Comms[1], v[1].Comms[1].Size, v[2].Comms = Comm{ID: "other", Name: "two", Size: 2, Members: []int{1, 0}}, 2, v[2].Comms[:1]
			},
		},
		{name: "a wildcard whose senders are not known", job: waits{{recvFrom(Any).onOther()}, {recvFrom(0)}, {}}, both: func(v []*View) {
			v[0].Comms[1].Size, v[1].Comms[1].Size, v[2].Comms = 2, 2, v[2].Comms[:1]
		}},
		{name: "a wildcard on a communicator that has been freed", job: waits{{recvFrom(Any).onOther()}}, both: func(v []*View) { v[0].Comms = nil }},
		{name: "a deadlock that also waits for another", job: waits{{barrier(1)}, {recvFrom(0)}, {recvFrom(2)}}},
		{name: "a large send and a held one", job: waits{{sendTo(1, Announced).tagged(5)}, {sendTo(0, Held)}}, both: func(v []*View) {
			v[1].Comms[0].Waiting = backlog(0, 4, 5)
		}},
		{name: "a large send that may be deep in a backlog", job: waits{{sendTo(1, Announced).tagged(5)}, {sendTo(0, Held)}}, both: func(v []*View) {
			v[1].Comms[0].Waiting = []Backlog{{Source: 1}, {Source: 0, Count: 16, More: true, Tags: []int{4}}}
		}},
		{name: "a large send whose envelope no longer waits", job: waits{{sendTo(1, Announced)}, {sendTo(0, Held)}}, both: func(v []*View) {
			v[1].Comms[0].Waiting, v[1].Comms[1].Waiting = backlog(1, 0), backlog(0, 0)
		}},
		{name: "data that is moving", job: waits{{sendTo(1, Moving).tagged(5)}, {recvFrom(0)}}, both: func(v []*View) { v[0].Blocked[0].Ops[0].Moved = 3 }},
		{name: "a message on its way to a receive", job: waits{{sendTo(1, Held).onOther()}, {recvFrom(0)}}, both: inOwnReserve},
		{name: "a message on its way to a wildcard", job: waits{{recvFrom(1)}, {recvFrom(Any)}, {recvFrom(1)}}, both: inOwnReserve},
		{name: "credit on its way to a held send", job: waits{{sendTo(1, Held)}, {sendTo(0, Held)}}, both: inOwnReserve},
		{name: "an envelope on its way from a large send", job: waits{{sendTo(1, Announced)}, {sendTo(0, Held)}}, both: func(v []*View) {
			inOwnReserve(v)
			v[1].Comms[0].Waiting = backlog(0, 0)
		}},
		{name: "a message on its way that nobody waits for", job: waits{{recvFrom(1)}, {sendTo(0, Held)}}, both: inOwnReserve},
		{name: "messages that have all arrived", job: pair, both: func(v []*View) {
			v[0].Peers, v[0].Comms[0].Lanes = []Peer{{Lane: spent(1, 2)}}, []Lane{spent(0, 9), spent(1, 3)}
			v[1].Peers, v[1].Comms[0].Lanes = []Peer{{Lane: charged(0, 2)}}, []Lane{charged(0, 3)}
		}},
		{name: "a call that lists nothing", job: pair, both: func(v []*View) { v[0].Blocked = append(v[0].Blocked, Call{Serial: 2}) }},
		{name: "a call that lists only some", job: pair, both: func(v []*View) { v[0].Blocked[0].Partial = true }},
		{name: "a window's server waits for work", job: waits{{recvFrom(1).onOther()}, {barrier(1).onOther()}, {recvFrom(Any).onOther()}}, both: func(v []*View) {
			madeBy("rma.New")(v)
			v[0].Sleepers, v[0].Goroutines.Blocked, v[0].Blocked = 2, 2, append(v[0].Blocked, Call{Serial: 2, Ops: v[2].Blocked[0].Ops})
		}},
		{name: "a rank that could start a handler", job: waits{{recvFrom(1)}, {recvFrom(0)}, {}}, both: madeBy(ActiveRun)},
		{name: "no rank that could start a handler", job: pair, both: madeBy(ActiveRun)},
	})
}

func TestWhyACycleMayNotLast(t *testing.T) {
	checkFindings(t, "cycles.txt", []scene{
		{name: "a loop of probes and tests", job: waits{{}, {}}, both: func(v []*View) {
			v[0].Polling, v[0].Quiet, v[0].Probed = true, time.Minute, []Op{recvFrom(1)}
			v[1].Polling, v[1].Quiet, v[1].Pending = true, time.Hour, []Op{recvFrom(0)}
		}},
		{name: "a receive that keeps timing out", job: pair, second: func(v []*View) { v[0].Blocked[0].Serial, v[0].Quiet = 2, time.Minute }},
		{name: "a select on a request", job: waits{{}, {recvFrom(0)}}, both: func(v []*View) {
			v[0].Quiet, v[0].Pending = time.Minute, []Op{recvFrom(1), recvFrom(1).tagged(5)}
			v[0].Pending[0].Selected = true
		}},
		{name: "deadlines", job: pair, both: func(v []*View) {
			v[0].Blocked[0].Deadline = 1
			v[1].Blocked = append(v[1].Blocked, Call{Serial: 2, Ops: pair[1], Deadline: time.Minute})
		}},
		{name: "other goroutines", job: pair, both: func(v []*View) {
			v[0].Goroutines = &Goroutines{Others: 1, Doing: []string{"running"}}
			v[1].Goroutines = &Goroutines{Others: 1, Doing: []string{"sleep"}, Shared: true}
		}},
		{name: "goroutines that are not accounted for", job: waits{{recvFrom(1)}, {recvFrom(2)}, {recvFrom(0)}}, both: func(v []*View) {
			v[0].Goroutines, v[1].Sleepers, v[2].Goroutines.Shared = nil, 2, true
		}},
		{name: "five reasons", job: waits{{recvFrom(Any)}, {recvFrom(0)}, {recvFrom(0)}, {recvFrom(0)}, {recvFrom(0)}}, both: func(views []*View) {
			for rank, v := range views {
				v.Blocked[0].Deadline = time.Duration(rank+1) * time.Second
			}
		}},
		{name: "a name that moves the cursor", job: waits{{recvFrom(0)}}, both: func(v []*View) {
			v[0].Goroutines = &Goroutines{Others: 1, Doing: []string{"a\x1b[2J"}}
		}},
	})
}

func TestWhoACollectiveCallWaitsFor(t *testing.T) {
	checkFindings(t, "collectives.txt", []scene{
		{name: "a barrier that all have entered", job: waits{{barrier(1)}, {barrier(1)}}},
		{name: "a barrier needs all, so one stuck rank is enough", job: waits{{barrier(1)}, {recvFrom(0)}, {}}},
		{name: "two numbers, two communicators and a shrink", job: waits{{barrier(2)}, {barrier(1)}, {barrier(1).onOther()}, {shrink(1)}, {}}, second: moving(0, 1, 2, 3)},
		{name: "members in their own order, and one that has freed the communicator", job: waits{{barrier(1).onOther()}, {}, {}, {}}, both: func(v []*View) {
			v[0].Comms[1].Members, v[2].Comms = []int{3, 2, 1, 0}, v[2].Comms[:1]
		}},
		{name: "a barrier needs a rank that has left", job: waits{{barrier(1)}, {}}, both: func(v []*View) { v[1].Closed = true }},
		{name: "a shrink does not, but needs a silent one", job: waits{{shrink(1)}, {}, {}}, both: func(v []*View) { v[1].Closed, v[2] = true, nil }},
		{name: "a broadcast that needs only its root", job: waits{{}, {bcastFrom(0)}, {bcastFrom(1)}, {}}, both: func(v []*View) {
			v[1].Comms[0].Active = []Op{barrier(2), shrink(1), bcastFrom(0)}
		}},
		{name: "a broadcast whose parent waits for all", job: waits{{barrier(1)}, {bcastFrom(0)}, {}}},
		{name: "a broadcast whose parent has finished", job: waits{{}, {bcastFrom(0)}, {}}, both: func(v []*View) { v[0].Comms[0].Entered = 1 }},
		{name: "a broadcast whose parent has freed the communicator", job: waits{{}, {bcastFrom(0)}, {}}, both: func(v []*View) { v[0].Comms = nil }},
		{name: "broadcasts that take each other for the root", job: waits{{bcastFrom(1)}, {bcastFrom(0)}, {}}},
	})
}

func TestWhoIsAtTheEndOfAChain(t *testing.T) {
	checkFindings(t, "chains.txt", []scene{
		{name: "the longer chain comes first", job: waits{{}, {recvFrom(0)}, {}, {recvFrom(4)}, {recvFrom(2)}}, both: func(v []*View) {
			v[0].PID, v[0].Host, v[0].Goroutines = 7, "a\x1b[2J", &Goroutines{Doing: []string{"running", "sleep"}, Parked: []string{"locked"}}
			v[2].Goroutines = &Goroutines{Parked: []string{"locked", "waiting"}}
		}},
		{name: "all wait for one, whose goroutines may be anybody's", job: waits{{recvFrom(2)}, {recvFrom(2)}, {}}, both: func(v []*View) {
			v[0].Blocked[0].Waited, v[1].Blocked[0].Waited = time.Hour, time.Minute
			v[2].Goroutines = &Goroutines{Doing: []string{"running"}, Shared: true}
		}},
		{name: "ends in five places, and one that polls", job: waits{{barrier(1)}, {}, {}, {}, {}, {}, {}}, both: func(views []*View) {
			for rank, v := range views {
				v.PID, v.Polling, v.Goroutines.Doing = 7, rank == 6, []string{fmt.Sprint("place ", rank)}
			}
			views[6].Goroutines = nil
		}},
		{name: "a busy rank ends a chain, though it waits", job: waits{{recvFrom(1)}, {recvFrom(2)}, {}, {}}, second: moving(1)},
		{name: "a busy rank that waits holds nobody up", job: waits{{recvFrom(1)}, {}}, second: moving(0)},
		{name: "a busy rank's wildcard waits for nobody", job: waits{{recvFrom(Any)}, {recvFrom(0)}, {}}, second: moving(0)},
		{name: "receives that differ only in source and size", job: waits{{recvFrom(2), recvFrom(1), recvFrom(2), recvFrom(1).tagged(Any)}, {}, {}}, both: func(v []*View) {
			v[0].Blocked[0].Ops[1].Size, v[0].Goroutines.Sites = 8, []string{"main.go:5"}
		}},
		{name: "sends are told apart", job: waits{{sendTo(1, Held), sendTo(2, Held)}, {}, {}}},
		{name: "goroutines that wait alike, and a commoner line", job: waits{{}, {recvFrom(0).tagged(2)}, {recvFrom(0)}, {recvFrom(0)}}, both: func(v []*View) {
			v[1].Blocked = append(v[1].Blocked, Call{Serial: 2, Ops: []Op{recvFrom(0).tagged(1)}}, v[1].Blocked[0])
			v[1].Goroutines.Sites = []string{"main.go:5", "main.go:6"}
		}},
	})
}

func TestRanksThatGiveNoAnswer(t *testing.T) {
	left := func(rank int) []Peer {
		return []Peer{{Lane: Lane{Peer: rank}, Left: fmt.Sprintf("rank %d has failed: it crashed", rank)}}
	}
	checkFindings(t, "absences.txt", []scene{
		{name: "the later reason counts", job: make(waits, 4), looks: func(first, second *Look) {
			first.Views[0], second.Views[1], first.Views[2], second.Views[2], first.Views[3] = nil, nil, nil, nil, nil
			first.Reasons, second.Reasons = map[int]string{2: "stopped", 3: "stopped"}, map[int]string{2: "it hung up"}
		}},
		{name: "ranks that have left alike share a line", job: make(waits, 4), both: func(v []*View) { v[0].Closed = true }, looks: func(first, second *Look) {
			first.Left, second.Left = map[int]string{1: "rank 1 has closed", 3: "rank 3 has failed"}, map[int]string{2: "rank 2 has closed", 3: "rank 3 has closed"}
		}},
		{name: "peers know why a rank is silent", job: waits{{}, {}, {}, {}}, both: func(v []*View) {
			v[0].Peers, v[1].Peers, v[2], v[3] = append(left(2), Peer{Lane: Lane{Peer: 3}}), left(2), nil, nil
		}},
		{name: "a rank that answers has not left", job: waits{{}, {}}, both: func(v []*View) { v[0].Peers = left(1) }},
		{name: "waits for a silent rank", job: waits{{recvFrom(2)}, {sendTo(2, Announced)}, {}}, both: func(v []*View) { v[2] = nil }},
	})
}

func TestAReceiveBesideAMessageThatNearlyFits(t *testing.T) {
	has := func(comm int, waiting []Backlog) func([]*View) {
		return func(v []*View) { v[0].Comms[comm].Waiting = waiting }
	}
	pending := func(o Op) func([]*View) {
		return func(v []*View) { v[0].Pending, v[0].Comms[0].Waiting = []Op{o}, backlog(1, 8) }
	}
	named, wild, anyTag := []Op{recvFrom(1).tagged(7)}, []Op{recvFrom(Any).tagged(7)}, []Op{recvFrom(1).tagged(Any)}
	const begins = "rank 0 waits for tag 7 from rank 1 on the world communicator, and "
	for _, c := range []struct {
		scene
		want string
	}{
		{scene{job: waits{named, {}}, both: has(0, backlog(1, 8, 9))}, begins + "has 2 messages with tags 8, 9 from rank 1 unreceived: is the tag wrong?"},
		{
			scene{job: waits{{sendTo(1, Held), wild[0]}, {}}, both: has(0, []Backlog{{Source: 1, Count: 16, More: true, Tags: []int{8}}})},
			"rank 0 waits for tag 7 from any source on the world communicator, and has over 16 messages with tag 8 from rank 1 unreceived: is the tag wrong?",
		},
		{scene{job: waits{named, {}}, both: has(1, append(backlog(0, 7), backlog(1, 7)...))}, begins + "has that tag on communicator other from rank 1 unreceived: is the communicator wrong?"},
		{scene{job: waits{named, named, {}}, both: has(0, backlog(2, 7))}, begins + "has that tag from rank 2 unreceived: is the source wrong?"},
		{scene{job: waits{{}, {sendTo(0, Announced)}}, both: pending(named[0])}, begins + "has 1 message with tag 8 from rank 1 unreceived: is the tag wrong?"},

		{scene: scene{name: "the rank is busy", job: waits{named, {}}, both: has(0, backlog(1, 8)), second: moving(0)}},
		{scene: scene{name: "it is a send", job: waits{{sendTo(1, Held)}, {}}, both: has(0, backlog(1, 8))}},
		{scene: scene{name: "it fits", job: waits{named, named}, both: has(0, backlog(1, 7))}},
		{scene: scene{name: "any tag fits", job: waits{anyTag, {}}, both: has(0, backlog(1, 8))}},
		{scene: scene{name: "another source and tag", job: waits{named, named, {}}, both: has(0, backlog(2, 8))}},
		{scene: scene{name: "another source, for any tag", job: waits{anyTag, named, {}}, both: has(0, backlog(2, 8))}},
		{scene: scene{name: "the source may yet send", job: waits{named, {}, {}}, both: has(0, backlog(2, 7))}},
		{scene: scene{name: "another communicator and tag", job: waits{named, {}}, both: has(1, backlog(1, 8))}},
		{scene: scene{name: "another communicator and source", job: waits{named, named, {}}, both: has(1, backlog(2, 7))}},
		{scene: scene{name: "another communicator, for any source", job: waits{wild, {}}, both: has(1, backlog(1, 7))}},
		{scene: scene{name: "another communicator, for any tag", job: waits{anyTag, {}}, both: has(1, backlog(1, 7))}},
		{scene: scene{name: "a request whose source sends elsewhere", job: waits{{}, {sendTo(1, Announced)}}, both: pending(named[0])}},
		{scene: scene{name: "a request whose source receives", job: waits{{}, {recvFrom(0)}}, both: pending(named[0])}},
		{scene: scene{name: "a request for any source", job: waits{{}, {sendTo(0, Announced)}}, both: pending(wild[0])}},
	} {
		var want []Finding
		if c.want != "" {
			want = []Finding{{Kind: Mismatch, Ranks: []int{0}, Text: c.want}}
		}
		assert.ElementsMatch(t, want, slices.DeleteFunc(c.report().Findings, func(f Finding) bool { return f.Kind != Mismatch }), c.name)
	}
}

func TestWhatQueuesAndCreditShow(t *testing.T) {
	sent := func(v []*View) { v[1].Peers = []Peer{{Lane: spent(3, 1)}, {Lane: spent(2, 1)}, {Lane: spent(0, 1)}} }
	held := func(dst int) []Peer { return []Peer{{Lane: Lane{Peer: dst}, Held: 1}} }
	denied := func(src, stored int) Peer { return Peer{Lane: Lane{Peer: src}, Stored: stored, Denied: true} }
	checkFindings(t, "queues.txt", []scene{
		{name: "packets that do not arrive, except at a busy rank", job: make(waits, 4), both: sent, second: moving(0, 2)},
		{name: "packets between receives", job: pair, both: func(v []*View) { v[0].Peers = []Peer{{Lane: spent(1, 1)}} }},
		{name: "packets to several ranks", job: make(waits, 4), both: sent},
		{name: "packets from a busy rank", job: make(waits, 4), both: sent, second: moving(1)},
		{name: "packets on links that are known to be cut", job: make(waits, 4), both: func(v []*View) {
			sent(v)
			v[1].Peers[0].Left, v[2].Peers, v[0] = "cut", []Peer{{Lane: Lane{Peer: 1}, Left: "cut"}}, nil
		}},
		{name: "senders that are passed over, beside one that waits its turn", job: make(waits, 5), both: func(v []*View) {
			v[0], v[1].Comms[1].Policy = nil, "lowest"
			v[1].Comms[1].Waiting = []Backlog{{Source: 4, PassedOver: 51}, {Source: 3, PassedOver: 52, Waited: time.Minute}, {Source: 2, PassedOver: 52}, {Source: 1, PassedOver: 50}}
		}},
		{name: "held by a silent rank, or only awaiting a grant", job: make(waits, 4), both: func(v []*View) {
			v[0], v[1].Peers, v[2].Peers = nil, append(held(0), held(2)...), held(0)
		}},
		{name: "held at one look only", job: make(waits, 3), both: func(v []*View) { v[0], v[1].Peers, v[2].Peers = nil, held(0), []Peer{{}} }, second: func(v []*View) {
			v[1].Peers, v[2].Peers = nil, held(0)
		}},
		{name: "a full budget, of which a rank with nothing to send is denied too", job: make(waits, 5), both: func(v []*View) {
			v[0].Peers, v[1].Peers, v[2].Peers, v[3].Peers = []Peer{denied(3, 2), denied(2, 90), denied(1, 3), denied(4, 5)}, held(0), held(0), held(0)
		}},
		{name: "a budget that another has filled, and a busy sender", job: make(waits, 3), second: moving(0), both: func(v []*View) {
			v[1].Peers = []Peer{denied(0, 1), {Lane: Lane{Peer: 2}, Stored: 9}}
		}},
		{name: "denied at one look only", job: make(waits, 3), both: func(v []*View) {
			v[0].Peers, v[1].Peers, v[2].Peers = []Peer{denied(1, 1), {Lane: Lane{Peer: 2}}}, held(0), held(0)
		}, second: func(v []*View) { v[0].Peers = []Peer{denied(2, 1)} }},
	})
}

func TestTheGravestFindingsComeFirstAndFourOfAKindAreEnough(t *testing.T) {
	checkFindings(t, "order.txt", []scene{
		{name: "every kind", job: waits{{recvFrom(1)}, {}, {}, {}, {recvFrom(4)}, {recvFrom(5)}}, both: func(v []*View) {
			v[0].Comms[0].Policy, v[0].Comms[0].Waiting = "lowest", []Backlog{{Source: 1, Count: 1, Tags: []int{8}, PassedOver: 99}}
			v[1].Peers = []Peer{{Lane: spent(0, 1)}, {Lane: Lane{Peer: 3}, Held: 1}}
			v[2].Closed, v[3], v[4].Polling = true, nil, true
		}},
		{name: "five deadlocks", job: waits{{recvFrom(0)}, {recvFrom(1)}, {recvFrom(2)}, {recvFrom(3)}, {recvFrom(4)}, {recvFrom(0)}}},
		{name: "six links", job: make(waits, 7), both: func(views []*View) {
			for _, v := range views[1:] {
				v.Peers = []Peer{{Lane: spent(0, 1)}}
			}
		}},
	})
}
