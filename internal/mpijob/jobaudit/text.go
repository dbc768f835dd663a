package jobaudit

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// What fits on a screen. The JSON has the rest.
const shownGroups, shownLines = 3, 6

// A Paragraph is one part of the verdict, for a terminal or a page.
type Paragraph struct {
	Label, Text string
	Details     []string
	Fault       bool // starvation, or an illegal answer
}

// WriteText tells the verdict for a terminal, but not the warnings. The name is
// the folder's.
func (r Report) WriteText(w io.Writer, name string) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s: %s\n\n%s\n\n", name, r.Job(), r.Headline())
	label := ""
	for _, p := range r.Paragraphs() {
		if label == p.Label {
			p.Label = ""
		} else {
			label = p.Label
		}
		fmt.Fprintf(out, "%-14s%s\n", p.Label, p.Text)
		for _, detail := range p.Details {
			fmt.Fprintf(out, "%16s%s\n", "", detail)
		}
	}
	return out.Flush()
}

// Job says what was run.
func (r Report) Job() string {
	return fmt.Sprintf("%s on %s of %s, policy %s; %s received in %s", printable(r.Program), prose.Count(r.Size, "rank"),
		printable(r.Library), printable(r.Policy), prose.Count(r.Received, "message"), timeTaken(r.Seconds))
}

// Headline is the verdict in a sentence or two.
func (r Report) Headline() string {
	var starving []int
	for _, receiver := range r.Receivers {
		if receiver.Starves {
			starving = append(starving, receiver.Rank)
		}
	}
	who := prose.Count(len(starving), "rank")
	if len(starving) == 1 {
		who = fmt.Sprint("Rank ", starving[0])
	}
	var verdict string
	switch {
	case len(r.Starved) > 0:
		verdict = fmt.Sprintf("%s starved %s%s of %s", who, r.atLeast(), prose.Int(len(r.Starved)), prose.Count(len(r.Sources), "sender"))
	case len(starving) > 0:
		verdict = who + " starved a sender of another job"
	case r.LowerBounds:
		verdict = "No sender was seen to starve"
	default:
		verdict = "No sender starved"
	}
	if len(r.Receivers) < r.Size {
		verdict += fmt.Sprintf(", by the files of %s of %s", prose.Int(len(r.Receivers)), prose.Count(r.Size, "rank"))
	}
	if r.unfinished() {
		verdict += ". The job had not finished"
	}
	if r.Illegal > 0 {
		return fmt.Sprintf("%s broke the matching rules. %s.", prose.Count(r.Illegal, "answer"), verdict)
	}
	return verdict + "."
}

func (r Report) unfinished() bool {
	return slices.ContainsFunc(r.Receivers, func(receiver Receiver) bool { return receiver.State == rankfile.Running })
}

// Paragraphs are the verdict in full.
func (r Report) Paragraphs() []Paragraph {
	all := r.starvation()
	if w := r.WorstWait; w != nil {
		text := fmt.Sprintf("%s: %s%s received meanwhile", w.describe(), r.atLeast(), prose.Count(w.Count, "other message"))
		if w.neverPassedOver && !r.LowerBounds {
			text += "; it was never passed over, so the program was not asking for it, or not taking it"
		}
		all = append(all, Paragraph{Label: "Worst wait:", Text: text})
	}
	if r.UnaskedTotal > 0 {
		all = append(all, r.unasked())
	}
	all = append(all, r.legality())
	if r.LowerBounds {
		all = append(all, Paragraph{Label: "Lower bounds:", Text: "the policy native finds waiting messages by sampling, so each count and time is a lower bound"})
	}
	for _, advice := range r.Advice {
		all = append(all, Paragraph{Label: "Try next:", Text: advice})
	}
	return all
}

func (r Report) starvation() (all []Paragraph) {
	if r.StarvationsTotal == 0 {
		text := fmt.Sprint("none: no message was passed over more than ", r.Limit)
		if r.LowerBounds {
			text = fmt.Sprint("none seen: no message was seen to be passed over more than ", r.Limit)
		}
		all = append(all, Paragraph{Label: "Starved:", Text: text})
		if b := r.WorstBypass; b != nil {
			all = append(all, Paragraph{Label: "Worst bypass:", Text: b.describe() + ", " + r.bypass(*b)})
		}
	}
	for _, g := range r.groups {
		all = append(all, Paragraph{
			Label: "Starved:", Fault: true,
			Text: fmt.Sprintf("rank %d starved %s on %s, where the limit is %s", g[0].Receiver, g.senders(), g[0].comm(), prose.Int(g[0].Limit)),
			Details: lines(g, len(g), shownLines/len(r.groups), func(s Starvation) string {
				return s.sender() + ", " + r.bypass(s.Bypass)
			}),
		})
	}
	if more := r.groupsTotal - len(r.groups); more > 0 {
		all = append(all, Paragraph{Label: "Starved:", Fault: true, Text: fmt.Sprintf(
			"... and %s of a receiver and a communicator; see --json", prose.Count(more, "more pair"))})
	}
	return all
}

func (g group) senders() string {
	var ranks []int
	for _, s := range g {
		if s.Source >= 0 {
			ranks = append(ranks, s.Source)
		}
	}
	slices.Sort(ranks)
	var parts []string
	if len(ranks) > 0 {
		parts = append(parts, rankList(ranks))
	}
	if foreign := len(g) - len(ranks); foreign > 0 {
		parts = append(parts, prose.Count(foreign, "rank")+" of another job")
	}
	return prose.List(parts)
}

func (r Report) bypass(b Bypass) string {
	by := ""
	if b.Waitany {
		by = " by MPI_Waitany or MPI_Testany"
	} else if b.Pattern == rankfile.AnyTag {
		by = " for MPI_ANY_TAG"
	}
	outcome := "never received"
	if b.Received {
		outcome = "received in the end"
	} else if b.running {
		outcome = "still waiting"
	}
	return fmt.Sprintf("tag %d: passed over %s%s%s, in %s; %s", b.Tag, r.atLeast(), prose.Count(b.Count, "time"), by, timeTaken(b.Seconds), outcome)
}

func (r Report) unasked() Paragraph {
	text := "these messages were left waiting because nothing asked for them"
	if r.LowerBounds {
		text = "these messages were left waiting, and nothing was seen to ask for them"
	}
	return Paragraph{Label: "Unasked:", Text: text, Details: lines(r.Unasked, r.UnaskedTotal, shownItems, func(u Unasked) string {
		line := fmt.Sprintf("%s, tag %d: for %s%s", u.describe(), u.Tag, r.atLeast(), timeTaken(u.Seconds))
		if u.Waiting > 1 {
			line += fmt.Sprintf(", with %s more behind it", prose.Int(u.Waiting-1))
		}
		return line
	})}
}

func (r Report) legality() Paragraph {
	traced := 0
	for _, receiver := range r.Receivers {
		if receiver.Traced {
			traced++
		}
	}
	p := Paragraph{Label: "Illegal:", Text: "none in " + prose.Count(traced, "trace"), Fault: r.Illegal > 0}
	if traced == 0 {
		p.Text = "not checked, since there are no traces"
	} else if p.Fault {
		p.Text = fmt.Sprintf("%s in %s", prose.Count(r.Illegal, "answer"), prose.Count(traced, "trace"))
		p.Details = lines(r.Findings, r.Illegal, shownItems, func(f Finding) string {
			return fmt.Sprintf("%s: line %d: %s: %s", rankfile.TraceName(f.Receiver), f.Line, f.Kind, f.Explanation)
		})
	}
	return p
}

func (r Report) atLeast() string {
	if r.LowerBounds {
		return "at least "
	}
	return ""
}

// lines describes the first few items, and counts the rest of the total.
func lines[T any](items []T, total, most int, describe func(T) string) (all []string) {
	for _, item := range items[:min(len(items), most)] {
		all = append(all, describe(item))
	}
	if total > len(all) {
		all = append(all, fmt.Sprintf("... and %s more", prose.Int(total-len(all))))
	}
	return all
}
