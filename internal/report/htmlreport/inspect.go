package htmlreport

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// WriteInspection writes the page of a running job. The command is the one that made it.
func WriteInspection(w io.Writer, r inspect.Report, name, command string) error {
	p := page{
		Name: name, Subject: "fairmatch inspect", Headline: "No rank is held up", Command: command,
		About: []string{r.Summary}, Graph: waitGraph(r), Tables: []table{rankTable(r)},
	}
	for i, f := range r.Findings {
		kind := string(f.Kind)
		if i == 0 {
			p.Headline = strings.ToUpper(kind[:1]) + kind[1:] + ": " + describeRanks(slices.Sorted(slices.Values(f.Ranks)))
		}
		p.Findings = append(p.Findings, finding{gravity(f.Kind), kind + ":", f.Text})
		for _, detail := range f.Details {
			p.Findings = append(p.Findings, finding{Class: gravity(f.Kind) + " detail", Text: detail})
		}
	}
	return p.write(w)
}

func gravity(kind inspect.Kind) string {
	switch kind {
	case inspect.Deadlock, inspect.Silent, inspect.PassedOver:
		return "starves"
	case inspect.Waiting, inspect.Gone:
		return "fair"
	default:
		return "unfair"
	}
}

// rankClasses has the class of the gravest finding about each rank.
func rankClasses(r inspect.Report) map[int]string {
	classes := map[int]string{}
	for _, f := range slices.Backward(r.Findings) {
		for _, rank := range f.Ranks {
			if class := gravity(f.Kind); class == "starves" || classes[rank] != "starves" && class == "unfair" {
				classes[rank] = class
			}
		}
	}
	return classes
}

func describeRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	return "ranks " + prose.Ranges(ranks, 3)
}

func rankTable(r inspect.Report) table {
	t := table{
		Title: "Every rank", Headings: []string{"Rank", "State", "Host", "Process", "Waited", "Unexpected", "Held", "Waits in"},
		Note: "Unexpected counts the messages that have come to a rank and wait for a receive, and held its sends that wait for flow control. A wait may be longer than shown.",
	}
	classes := rankClasses(r)
	for _, rank := range r.Ranks {
		cells := []cell{{Text: rank.State.Words()}, {Text: rank.Host}, {}, {},
			{Text: prose.Int(rank.Unexpected), Path: "unexpected", Value: float64(rank.Unexpected)},
			{Text: prose.Int(rank.Held), Path: "held", Value: float64(rank.Held)},
			{Text: strings.Join(rank.Waits[:min(len(rank.Waits), 3)], "; "), Prose: true}}
		if rank.PID != 0 {
			cells[2].Text = fmt.Sprint(rank.PID)
		}
		if rank.Waited > 0 {
			cells[3].Text = prose.Duration(rank.Waited)
		}
		t.Rows = append(t.Rows, row{classes[rank.Rank], fmt.Sprint(rank.Rank), cells})
	}
	return t
}

// A graph has nodes on a circle, and arrows between them.
type graph struct {
	Side, Radius float64
	Nodes        []node
	Arrows       []string // paths
}

// A node is the ranks that are alike in state, in whom they wait for and in who waits for them.
type node struct {
	Class, Label, State string
	X, Y                float64
	ranks               []int
}

const nodeRadius = 40

func waitGraph(r inspect.Report) *graph {
	waiters := make([][]int, len(r.Ranks))
	for _, rank := range r.Ranks {
		for _, other := range rank.WaitsFor {
			waiters[other] = append(waiters[other], rank.Rank)
		}
	}
	g, classes := &graph{Radius: nodeRadius}, rankClasses(r)
	byLikeness, nodeOf := map[string]int{}, make([]int, len(r.Ranks))
	for i, rank := range r.Ranks {
		likeness := fmt.Sprint(rank.State, classes[i], rank.WaitsFor, waiters[i])
		if _, known := byLikeness[likeness]; !known {
			byLikeness[likeness] = len(g.Nodes)
			g.Nodes = append(g.Nodes, node{Class: classes[i], State: string(rank.State)})
		}
		nodeOf[i] = byLikeness[likeness]
		g.Nodes[nodeOf[i]].ranks = append(g.Nodes[nodeOf[i]].ranks, i)
	}

	circle := max(90, 3*nodeRadius*float64(len(g.Nodes))/(2*math.Pi))
	g.Side = math.Round(2 * (circle + 2*nodeRadius))
	for i := range g.Nodes {
		n := &g.Nodes[i]
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(len(g.Nodes)))
		n.X, n.Y = math.Round(g.Side/2-circle*cos), math.Round(g.Side/2-circle*sin)
		if n.Label = prose.Ranges(n.ranks, 3); len(n.Label) > 9 {
			n.Label = prose.Count(len(n.ranks), "rank")
		}
	}
	for _, from := range g.Nodes {
		drawn := map[int]bool{}
		for _, rank := range r.Ranks[from.ranks[0]].WaitsFor {
			if to := nodeOf[rank]; !drawn[to] {
				drawn[to], g.Arrows = true, append(g.Arrows, arrow(from, g.Nodes[to]))
			}
		}
	}
	return g
}

// arrow bends to one side, so that it does not cover one that comes the other way.
func arrow(from, to node) string {
	const bend = 0.35 // in radians, at each end
	rim := func(n node, angle, radius float64) string {
		return fmt.Sprintf("%.0f %.0f", n.X+radius*math.Cos(angle), n.Y+radius*math.Sin(angle))
	}
	out, in := -math.Pi/2-bend, -math.Pi/2+bend
	reach := 2.0 * nodeRadius
	if dx, dy := to.X-from.X, to.Y-from.Y; dx != 0 || dy != 0 {
		out, in = math.Atan2(dy, dx)-bend, math.Atan2(-dy, -dx)+bend
		reach = nodeRadius + (math.Hypot(dx, dy)-2*nodeRadius)/3
	}
	return "M" + rim(from, out, nodeRadius) + "C" + rim(from, out, reach) + " " + rim(to, in, reach) + " " + rim(to, in, nodeRadius+2)
}
