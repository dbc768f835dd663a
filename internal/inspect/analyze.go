package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A job is two looks, joined.
type job struct {
	ranks    []rank
	everyone []int
	comms    map[string]*comm
	absent   map[collective][]int
}

// A comm is what all ranks together know of a communicator.
type comm struct {
	name, maker string
	members     []int
}

type collective struct {
	comm   string
	number uint64
	shrink bool
}

type rank struct {
	*View  // the second; nil unless it answered both looks
	before *View
	state  State
	reason string // why it is silent, or how it left
	peers  map[int]Peer
	comms  map[string]*Comm
	// waits are the calls that were blocked at both looks. If nothing moved and no goroutine is
	// blocked, there may be one that stands for all that the rank polls or selects for.
	waits []Call
	// servers counts the goroutines of packages active and rma that wait for work, which no rank owes them.
	servers int
}

// Analyze joins two looks, of which the second began after the first had ended. What was true
// of each rank at both was true of all ranks at once, in between.
func Analyze(first, second Look) Report {
	j := join(first, second)
	r := Report{Findings: slices.Concat(j.explainWaits(), j.absences(), j.undelivered(), j.mismatches(), j.passedOver(), j.flowControl())}
	order := []Kind{Deadlock, Cycle, Silent, Gone, Undelivered, Mismatch, PassedOver, FlowControl, Awaited, Waiting}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	r.Findings = abridge(r.Findings)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Text = Printable(f.Text)
		for k := range f.Details {
			f.Details[k] = Printable(f.Details[k])
		}
	}
	for i := range j.ranks {
		r.Ranks = append(r.Ranks, j.row(i))
	}
	r.Summary = j.summary()
	return r
}

func join(first, second Look) *job {
	j := &job{ranks: make([]rank, len(second.Views)), comms: map[string]*comm{}, absent: map[collective][]int{}}
	for i := range j.ranks {
		j.everyone = append(j.everyone, i)
	}
	for i := range j.ranks {
		r := &j.ranks[i]
		switch before, v := first.Views[i], second.Views[i]; {
		case v != nil && v.Closed:
			r.state, r.reason = Departed, "closed"
		case first.Left[i] != "" || second.Left[i] != "":
			r.state, r.reason = Departed, howLeft(i, cmp.Or(first.Left[i], second.Left[i]))
		case v == nil || before == nil:
			r.state, r.reason = Unreachable, cmp.Or(second.Reasons[i], first.Reasons[i], "no answer came")
		default:
			r.observe(before, v)
			j.learnComms(v)
		}
	}
	for _, r := range j.ranks {
		if r.View != nil {
			j.learnDepartures(r.View)
		}
	}
	return j
}

func (j *job) learnComms(v *View) {
	for _, c := range v.Comms {
		known := j.comms[c.ID]
		if known == nil {
			known = &comm{maker: c.Maker}
			j.comms[c.ID] = known
		}
		if known.name = cmp.Or(known.name, c.Name); c.Members != nil {
			known.members = c.Members
		} else if c.Size == len(j.ranks) && known.members == nil {
			known.members = j.everyone
		}
	}
}

func (j *job) learnDepartures(v *View) {
	for _, p := range v.Peers {
		if other := &j.ranks[p.Peer]; p.Left != "" && other.state == Unreachable {
			other.state, other.reason = Departed, howLeft(p.Peer, p.Left)+"; "+other.reason
		}
	}
}

// howLeft takes the rank out of a peer's account of it, so that ranks that have left alike share a line.
func howLeft(rank int, account string) string {
	return strings.TrimPrefix(account, fmt.Sprintf("rank %d has ", rank))
}

func (r *rank) observe(before, v *View) {
	r.View, r.before, r.peers, r.comms = v, before, map[int]Peer{}, map[string]*Comm{}
	for _, p := range v.Peers {
		r.peers[p.Peer] = p
	}
	for i, c := range v.Comms {
		r.comms[c.ID] = &v.Comms[i]
	}
	blocked := slices.DeleteFunc(slices.Clone(v.Blocked), r.isServer)
	r.servers = len(v.Blocked) - len(blocked)
	for _, call := range blocked {
		if slices.ContainsFunc(before.Blocked, func(c Call) bool { return c.Serial == call.Serial }) {
			r.waits = append(r.waits, call)
		}
	}
	selected := slices.DeleteFunc(slices.Clone(v.Pending), func(o Op) bool { return !o.Selected })
	switch {
	case v.Activity != before.Activity:
		r.state = Active
	case len(r.waits) > 0:
		r.state = Blocked
	case len(blocked) > 0: // it keeps timing out
		r.state, r.waits = Polling, blocked
		for i := range r.waits {
			r.waits[i].Waited = v.Quiet
		}
	case v.Polling && len(v.Probed)+len(v.Pending) > 0:
		r.state, r.waits = Polling, []Call{{Ops: slices.Concat(v.Probed, v.Pending), Waited: v.Quiet}}
	case v.Polling:
		r.state = Polling
	case len(selected) > 0:
		r.state, r.waits = Outside, []Call{{Ops: selected, Waited: v.Quiet}}
	default:
		r.state = Outside
	}
}

func (r *rank) isServer(call Call) bool {
	return slices.ContainsFunc(call.Ops, func(o Op) bool {
		c := r.comms[o.Comm]
		return o.Stage == Posted && o.Peer == Any && c != nil && c.Maker != ""
	})
}

// quiet reports whether r answered, and nothing moved there.
func (r *rank) quiet() bool { return r.View != nil && r.state != Active }

// frozen reports whether nothing at r can happen until one of its waits ends.
func (r *rank) frozen() bool {
	return r.state == Blocked && r.doubt() == ""
}

// doubt says why a quiet rank that waits might yet act, or is empty.
func (r *rank) doubt() string {
	timed := slices.IndexFunc(r.waits, func(call Call) bool { return call.Deadline > 0 })
	switch g := r.Goroutines; {
	case r.state == Polling || r.Polling:
		return "polls, and may give up"
	case r.state == Outside:
		return "waits on a channel, and may do something else"
	case timed >= 0:
		return "has a call whose deadline is in " + age(r.waits[timed].Deadline)
	case g == nil:
		return "has too many goroutines to look at"
	case g.Others > 0 && g.Shared:
		return "could be used by another goroutine of the process: " + g.Doing[0]
	case g.Others > 0:
		return "has another goroutine, which may yet send or receive: " + g.Doing[0]
	case len(r.waits)+r.servers < r.Sleepers || g.Blocked > r.Sleepers:
		return "has other goroutines in the library"
	}
	return ""
}

func (r *rank) waited() (longest time.Duration) {
	for _, call := range r.waits {
		longest = max(longest, call.Waited)
	}
	return longest
}

func (j *job) row(i int) Rank {
	r := &j.ranks[i]
	row := Rank{Rank: i, State: r.state, WaitsFor: []int{}, Waits: []string{}}
	if r.View == nil {
		return row
	}
	row.Host, row.PID, row.Waited = Printable(r.Host), r.PID, r.waited()
	for _, p := range r.Peers {
		row.Unexpected, row.Held = row.Unexpected+p.Stored, row.Held+p.Held
	}
	for _, call := range r.waits {
		row.Waits = append(row.Waits, Printable(j.describeCall(i, call)))
		for _, o := range call.Ops {
			if o.Stage != Posted || o.Peer != Any {
				row.WaitsFor = append(row.WaitsFor, j.needs(i, o).ranks...)
			}
		}
	}
	slices.Sort(row.WaitsFor)
	row.WaitsFor = slices.Compact(row.WaitsFor)
	return row
}

func (j *job) summary() string {
	counts, quiet := map[State]int{}, time.Duration(1<<63-1)
	for _, r := range j.ranks {
		if counts[r.state]++; r.View != nil {
			quiet = min(quiet, r.Quiet)
		}
	}
	var parts []string
	for _, s := range []State{Active, Blocked, Polling, Outside, Unreachable, Departed} {
		if counts[s] > 0 {
			parts = append(parts, fmt.Sprint(counts[s], " ", s.Words()))
		}
	}
	text := count(len(j.ranks), "rank") + ": " + strings.Join(parts, ", ") + "."
	if counts[Active] == 0 && counts[Unreachable]+counts[Departed] < len(j.ranks) {
		text += " No message has moved for at least " + age(quiet) + "."
	}
	return text
}

// Words returns s as it follows "is".
func (s State) Words() string {
	switch s {
	case Active:
		return "moving messages"
	case Outside:
		return "outside the library"
	case Departed:
		return "gone"
	default:
		return string(s)
	}
}

// mostOfAKind keeps a report to a few lines. The table of ranks has the rest.
const mostOfAKind = 4

func abridge(all []Finding) []Finding {
	kept, seen := []Finding{}, map[Kind]int{}
	for _, f := range all {
		switch seen[f.Kind]++; {
		case seen[f.Kind] <= mostOfAKind:
			kept = append(kept, f)
		case seen[f.Kind] == mostOfAKind+1:
			kept = append(kept, Finding{Kind: f.Kind})
			fallthrough
		default:
			rest := &kept[len(kept)-1]
			rest.Ranks = append(rest.Ranks, f.Ranks...)
		}
	}
	for i := range kept {
		if f := &kept[i]; f.Text == "" {
			slices.Sort(f.Ranks)
			f.Ranks = slices.Compact(f.Ranks)
			f.Text = fmt.Sprintf("and %d more of this kind, about %s", seen[f.Kind]-mostOfAKind, ranks(f.Ranks))
		}
	}
	return kept
}
