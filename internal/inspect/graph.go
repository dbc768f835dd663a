package inspect

import "slices"

// A need is the ranks that must act before an operation can complete.
type need struct {
	ranks []int
	all   bool // rather than any one
	// unsure says that it may complete with no rank acting, as when a packet is on its way.
	unsure bool
}

func (j *job) needs(self int, o Op) need {
	switch {
	case o.Stage == Collective:
		absent := j.absentFrom(o)
		return need{ranks: absent, all: true, unsure: len(absent) == 0}
	case o.Stage == Moving:
		return need{ranks: []int{o.Peer}, unsure: true}
	case o.Stage == Posted && o.Peer == Any:
		return j.needsAnyone(self, o.Comm)
	case o.Stage == Posted:
		return need{ranks: []int{o.Peer}, unsure: j.inTransit(o.Peer, self, o.Comm)}
	case o.Stage == Announced:
		b := j.backlog(o.Peer, o.Comm, self)
		return need{ranks: []int{o.Peer}, unsure: j.inTransit(self, o.Peer, o.Comm) || !b.More && !slices.Contains(b.Tags, o.Tag)}
	default:
		return need{ranks: []int{o.Peer}, unsure: j.inTransit(self, o.Peer, o.Comm)}
	}
}

func (j *job) needsAnyone(self int, comm string) (n need) {
	members := j.members(comm)
	for _, m := range members {
		if (m != self || len(members) == 1) && j.ranks[m].state != Departed {
			n.ranks, n.unsure = append(n.ranks, m), n.unsure || j.inTransit(m, self, comm)
		}
	}
	n.unsure = n.unsure || len(n.ranks) == 0
	return n
}

func (j *job) members(id string) []int {
	if c := j.comms[id]; c != nil {
		return c.members
	}
	return nil
}

// absentFrom returns the ranks that a collective call waits for and that have not entered it, or may not have.
func (j *job) absentFrom(o Op) []int {
	isAbsent := func(m int) bool {
		switch r, c := &j.ranks[m], j.ranks[m].comms[o.Comm]; {
		case r.View == nil:
			return !o.Shrink || r.state != Departed
		case c == nil:
			return false
		case o.Shrink:
			return c.Shrinks < o.Number
		default:
			return c.Entered < o.Number
		}
	}
	// The word that this one needs comes down a chain, which is no longer than the job.
	for range j.ranks {
		if o.Peer == Any {
			break
		}
		if isAbsent(o.Peer) {
			return []int{o.Peer}
		}
		c := j.ranks[o.Peer].comms[o.Comm]
		if c == nil {
			return nil
		}
		i := slices.IndexFunc(c.Active, func(other Op) bool { return other.Number == o.Number && !other.Shrink })
		if i < 0 {
			return nil
		}
		o = c.Active[i]
	}
	if o.Peer != Any {
		return nil
	}
	key := collective{o.Comm, o.Number, o.Shrink}
	if _, known := j.absent[key]; !known {
		j.absent[key] = slices.DeleteFunc(slices.Sorted(slices.Values(j.members(o.Comm))), func(m int) bool { return !isAbsent(m) })
	}
	return j.absent[key]
}

// inTransit reports whether an envelope that src has sent may have yet to reach dst, or credit src.
func (j *job) inTransit(src, dst int, comm string) bool {
	from, to := &j.ranks[src], &j.ranks[dst]
	if from.View == nil || to.View == nil {
		return true
	}
	return from.peers[dst].Spent != to.peers[src].Charged || from.lane(comm, dst).Spent != to.lane(comm, src).Charged
}

func (r *rank) lane(comm string, peer int) Lane {
	if c := r.comms[comm]; c != nil {
		if i := slices.IndexFunc(c.Lanes, func(l Lane) bool { return l.Peer == peer }); i >= 0 {
			return c.Lanes[i]
		}
	}
	return Lane{}
}

func (j *job) backlog(at int, comm string, source int) Backlog {
	if c := j.ranks[at].comms[comm]; c != nil {
		if i := slices.IndexFunc(c.Waiting, func(b Backlog) bool { return b.Source == source }); i >= 0 {
			return c.Waiting[i]
		}
	}
	return Backlog{}
}

// A graph has what each rank waits for. A rank goes on once any one of its needs is met.
type graph struct {
	needs [][]need
	edges [][]int // all the ranks in them, sorted
}

func (j *job) graph() graph {
	g := graph{make([][]need, len(j.ranks)), make([][]int, len(j.ranks))}
	for i, r := range j.ranks {
		for _, call := range r.waits {
			if call.Partial || len(call.Ops) == 0 {
				g.needs[i] = append(g.needs[i], need{unsure: true})
			}
			for _, o := range call.Ops {
				// A wildcard that waits while its rank gets on with other things is an idle server.
				if r.quiet() || o.Stage != Posted || o.Peer != Any {
					n := j.needs(i, o)
					g.needs[i], g.edges[i] = append(g.needs[i], n), append(g.edges[i], n.ranks...)
				}
			}
		}
		slices.Sort(g.edges[i])
		g.edges[i] = slices.Compact(g.edges[i])
	}
	return g
}

// withHandlers adds that any rank of an active.Run can set another going, by a message for a handler.
// That is no edge, since nobody waits for it.
func (j *job) withHandlers(g graph) graph {
	g.needs = slices.Clone(g.needs)
	for i, r := range j.ranks {
		for id, c := range r.comms {
			if c.Maker == ActiveRun {
				g.needs[i] = append(slices.Clip(g.needs[i]), j.needsAnyone(i, id))
			}
		}
	}
	return g
}

// stuck returns the largest set of candidates none of whose needs can be met from outside it.
func (g graph) stuck(candidate func(rank int) bool) []bool {
	in := make([]bool, len(g.needs))
	for i := range in {
		in[i] = len(g.needs[i]) > 0 && candidate(i)
	}
	canBeMet := func(n need) bool {
		if n.all {
			return n.unsure || !slices.ContainsFunc(n.ranks, func(r int) bool { return in[r] })
		}
		return n.unsure || slices.ContainsFunc(n.ranks, func(r int) bool { return !in[r] })
	}
	for changed := true; changed; {
		changed = false
		for i := range in {
			if in[i] && slices.ContainsFunc(g.needs[i], canBeMet) {
				in[i], changed = false, true
			}
		}
	}
	return in
}

// knots returns the sets of stuck ranks that all wait for each other, and for no other stuck rank.
// They are the components, in Tarjan's algorithm, that no edge leaves.
func (g graph) knots(stuck []bool) (knots [][]int) {
	var stack []int
	visited, order := 0, make([]int, len(stuck))
	done, leaves := make([]bool, len(stuck)), make([]bool, len(stuck))
	var visit func(v int) (low int)
	visit = func(v int) (low int) {
		visited++
		order[v], low = visited, visited
		base := len(stack)
		stack = append(stack, v)
		for _, w := range g.edges[v] {
			switch {
			case !stuck[w]:
				continue
			case order[w] == 0:
				low = min(low, visit(w))
			case !done[w]:
				low = min(low, order[w])
			}
			leaves[v] = leaves[v] || done[w]
		}
		if low == order[v] {
			component := slices.Sorted(slices.Values(stack[base:]))
			for _, w := range component {
				done[w] = true
			}
			if stack = stack[:base]; !slices.ContainsFunc(component, func(w int) bool { return leaves[w] }) {
				knots = append(knots, component)
			}
		}
		return low
	}
	for v := range stuck {
		if stuck[v] && order[v] == 0 {
			visit(v)
		}
	}
	slices.SortFunc(knots, slices.Compare)
	return knots
}

// waiters returns, for each rank, those that wait for it directly.
func (g graph) waiters() [][]int {
	waiters := make([][]int, len(g.edges))
	for v, edges := range g.edges {
		for _, w := range edges {
			waiters[w] = append(waiters[w], v)
		}
	}
	return waiters
}

// reach returns the ranks in from, and all that the edges lead to from those, sorted.
func reach(edges [][]int, from []int) []int {
	seen, all := make([]bool, len(edges)), slices.Clone(from)
	for _, v := range from {
		seen[v] = true
	}
	for i := 0; i < len(all); i++ {
		for _, w := range edges[all[i]] {
			if !seen[w] {
				seen[w], all = true, append(all, w)
			}
		}
	}
	slices.Sort(all)
	return all
}
