package inspect

import (
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/internal/text/explain"
	"github.com/fairmatch/fairmatch/internal/trace"
)

// BypassLimit is how often a message may be passed over, on a communicator of this size,
// before that is worth telling. Round-robin stays below the size.
func BypassLimit(size int) int { return trace.BypassesPerSender * size }

// absences tells of the ranks that did not answer.
func (j *job) absences() (found []Finding) {
	for _, g := range groupBy(j.everyone, func(i int) string { return j.ranks[i].reason }) {
		f := Finding{Kind: Silent, Ranks: g.ranks, Text: ranks(g.ranks) + ": " + g.text}
		if j.ranks[g.ranks[0]].state == Departed {
			f.Kind, f.Text = Gone, ranks(g.ranks)+verb(g.ranks, " has ", " have ")+g.text
		}
		found = append(found, f)
	}
	return found
}

// undelivered finds packets that were on their way for the whole time between the looks.
func (j *job) undelivered() (found []Finding) {
	for src, from := range j.ranks {
		if !from.quiet() {
			continue
		}
		var to []int
		for _, p := range from.Peers {
			dst := &j.ranks[p.Peer]
			if dst.quiet() && p.Left == "" && dst.peers[src].Left == "" && p.Spent != dst.peers[src].Charged {
				to = append(to, p.Peer)
			}
		}
		if slices.Sort(to); len(to) > 0 {
			text := fmt.Sprintf("packets between rank %d and %s have been sent and have not arrived: look at the network", src, ranks(to))
			found = append(found, Finding{Kind: Undelivered, Ranks: append([]int{src}, to...), Text: text})
		}
	}
	return found
}

// mismatches finds receives that wait beside a message that nearly fits.
func (j *job) mismatches() (found []Finding) {
	for i, r := range j.ranks {
		if !r.quiet() {
			continue
		}
		var ops []Op
		for _, call := range r.waits {
			ops = append(ops, call.Ops...)
		}
		// A receive that nobody waits for yet, as that of a Sendrecv, counts if its source is stuck sending here.
		for _, o := range r.Pending {
			if o.Stage == Posted && o.Peer != Any && j.ranks[o.Peer].waitsToSend(i) {
				ops = append(ops, o)
			}
		}
		if text := j.nearMiss(i, ops); text != "" {
			found = append(found, Finding{Kind: Mismatch, Ranks: []int{i}, Text: text})
		}
	}
	return found
}

func (r *rank) waitsToSend(dst int) bool {
	return slices.ContainsFunc(r.waits, func(call Call) bool {
		return slices.ContainsFunc(call.Ops, func(o Op) bool { return o.Stage == Announced && o.Peer == dst })
	})
}

func (j *job) nearMiss(self int, ops []Op) string {
	for _, o := range ops {
		if o.Stage != Posted {
			continue
		}
		for _, c := range j.ranks[self].Comms {
			for _, b := range c.Waiting {
				fromSource, withTag := o.Peer == Any || o.Peer == b.Source, o.Tag == Any || slices.Contains(b.Tags, o.Tag)
				var has, ask string
				switch {
				case c.ID == o.Comm && fromSource && !withTag:
					has, ask = b.count()+" with "+explain.List("tag", b.Tags), "tag"
				case c.ID != o.Comm && o.Peer == b.Source && o.Tag != Any && withTag:
					has, ask = "that tag on "+j.commName(c.ID), "communicator"
				case c.ID == o.Comm && !fromSource && o.Tag != Any && withTag && j.ranks[o.Peer].state == Blocked:
					has, ask = "that tag", "source"
				default:
					continue
				}
				return fmt.Sprintf("rank %d waits for %s from %s on %s, and has %s from rank %d unreceived: is the %s wrong?",
					self, tag(o.Tag), source(o.Peer), j.commName(o.Comm), has, b.Source, ask)
			}
		}
	}
	return ""
}

func (b Backlog) count() string {
	if b.More {
		return "over " + count(b.Count, "message")
	}
	return count(b.Count, "message")
}

// passedOver finds the senders whose messages wait while a receiver keeps choosing others.
func (j *job) passedOver() (found []Finding) {
	for i, r := range j.ranks {
		if r.View == nil {
			continue
		}
		for _, c := range r.Comms {
			var sources []int
			var worst Backlog
			for _, b := range c.Waiting {
				if b.PassedOver > BypassLimit(c.Size) {
					if sources = append(sources, b.Source); b.PassedOver > worst.PassedOver {
						worst = b
					}
				}
			}
			if slices.Sort(sources); len(sources) > 0 {
				found = append(found, Finding{Kind: PassedOver, Ranks: sources, Text: fmt.Sprintf(
					"%s, at rank %d on %s: policy %s has chosen others %d times while one message of rank %d waited (%s or more)",
					ranks(sources), i, j.commName(c.ID), c.Policy, worst.PassedOver, worst.Source, age(worst.Waited))})
			}
		}
	}
	return found
}

// flowControl finds the receivers that keep their senders waiting for room.
func (j *job) flowControl() (found []Finding) {
	held := make([][]int, len(j.ranks))
	for src, r := range j.ranks {
		if r.View == nil {
			continue
		}
		for _, p := range r.before.Peers {
			// A sender that is only waiting for the next grant is not being denied one.
			dst := &j.ranks[p.Peer]
			if p.Held > 0 && r.peers[p.Peer].Held > 0 && dst.View == nil {
				held[p.Peer] = append(held[p.Peer], src)
			}
			if p.Denied && r.peers[p.Peer].Denied && (dst.peers[src].Held > 0 || dst.state == Active) {
				held[src] = append(held[src], p.Peer)
			}
		}
	}
	for dst, senders := range held {
		if len(senders) == 0 {
			continue
		}
		slices.Sort(senders)
		f := Finding{Kind: FlowControl, Ranks: senders, Text: fmt.Sprintf("%s %s held by rank %d", ranks(senders), verb(senders, "is", "are"), dst)}
		if r := &j.ranks[dst]; r.View != nil {
			stored, top := 0, slices.MaxFunc(r.Peers, func(a, b Peer) int { return a.Stored - b.Stored })
			for _, p := range r.Peers {
				stored += p.Stored
			}
			f.Text += fmt.Sprintf(", whose budget is full: it has not received %s, of which rank %d sent %d", count(stored, "message"), top.Peer, top.Stored)
			f.Ranks = append([]int{top.Peer}, slices.DeleteFunc(senders, func(i int) bool { return i == top.Peer })...)
		}
		found = append(found, f)
	}
	return found
}
