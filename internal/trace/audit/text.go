package audit

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/text/explain"
	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

// What fits on a screen or two. The JSON has the rest.
const (
	shownSources  = 20
	shownFindings = 20
	shownRanges   = 20
	shownMessages = 5
	barWidth      = 20
)

// WriteText tells the outcome for a terminal. The name is the trace's.
func (r Report) WriteText(w io.Writer, name string) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s: %s, %s received, %s\n\n", name,
		explain.Count(r.Operations, "operation"), explain.Count(len(r.Receipts), "message"), explain.Count(len(r.Sources), "source"))
	r.writeSources(out)
	r.writeFairness(out)
	r.writeFindings(out)
	return out.Flush()
}

func (r Report) writeSources(out io.Writer) {
	shown := slices.Clone(r.Sources)
	if len(shown) == 0 {
		return
	}
	if len(shown) > shownSources {
		fmt.Fprintf(out, "The %d sources that waited longest:\n", shownSources)
		slices.SortStableFunc(shown, func(a, b Source) int { return cmp.Compare(b.LongestWait(), a.LongestWait()) })
		shown = shown[:shownSources]
	}
	const row = "%7v %8v %-*s %13v %11v %9v%s\n"
	collectWait := func(cell any) string {
		if r.MaxCollectWait == 0 {
			return ""
		}
		return fmt.Sprintf(" %13v", cell)
	}
	fmt.Fprintf(out, row, "source", "served", barWidth, "", "still waiting", "max bypass", "max wait", collectWait("collect wait"))
	most := max(slices.Max(r.Served), 1)
	for _, s := range shown {
		// Rounding up leaves only a source that got nothing without a bar.
		bar, note := strings.Repeat("█", (s.Served*barWidth+most-1)/most), ""
		if s.Starved {
			note = "  starved"
		}
		fmt.Fprintf(out, row, s.Source, s.Served, barWidth, bar, s.Waiting, s.MaxBypass, s.MaxWait, collectWait(s.MaxCollectWait)+note)
	}
	fmt.Fprintln(out)
}

const indent = "\n              "

func (r Report) writeFairness(out io.Writer) {
	if len(r.Starved) == 0 {
		fmt.Fprintf(out, "Starved:      none%sno message was passed over more than %s\n", indent, r.Limit)
	} else {
		who := "source " + prose.Ranges(r.Starved, shownRanges)
		if len(r.Starved) > 1 {
			who = fmt.Sprintf("%s (%s)", explain.Count(len(r.Starved), "source"), prose.Ranges(r.Starved, shownRanges))
		}
		fmt.Fprintf(out, "Starved:      %s%s\n", who, listMessages(r.Starvations))
	}
	if len(r.Unasked) > 0 {
		fmt.Fprintf(out, "Unasked:      these waited because nothing asked for them, which no policy can help%s\n", listMessages(r.Unasked))
	}
	if d := r.WorstWait; d != nil {
		fmt.Fprintf(out, "Worst wait:   began on line %d, for %s%s%s received meanwhile; %s\n",
			d.Line, d.Subject(), indent, explain.Count(d.Count, "other message"), d.Outcome())
	}
	if w := r.WorstCollectWait; w != nil {
		fmt.Fprintf(out, "Collect wait: %s\n", w)
	}
	if d := r.WorstBypass; d != nil {
		fmt.Fprintf(out, "Worst bypass: began on line %d, for %s%spassed over by %s for %s; %s\n",
			d.Line, d.Subject(), indent, explain.Count(d.Count, "choice"), tracefile.OrAny("tag", d.Pattern), d.Outcome())
	}
}

func listMessages[T fmt.Stringer](all []T) string {
	var list strings.Builder
	for _, item := range all[:min(len(all), shownMessages)] {
		list.WriteString(indent + item.String())
	}
	if more := len(all) - shownMessages; more > 0 {
		fmt.Fprintf(&list, "%s... and %d more; --json has them all", indent, more)
	}
	return list.String()
}

func (s Starvation) String() string {
	return fmt.Sprintf("%s was passed over %s, where the limit is %s; %s",
		s.Subject(), prose.Count(s.Count, "time"), prose.Int(s.Limit), s.Outcome())
}

func (u Unasked) String() string {
	until := "the end"
	if u.AskedLine != 0 {
		until = fmt.Sprint("line ", u.AskedLine)
	}
	text := fmt.Sprintf("message %d %s, from line %d to %s", u.Message, tracefile.Envelope(u.Comm, u.Source, u.Tag), u.Line, until)
	if u.Waiting > 1 {
		text += fmt.Sprintf(", with %s more from that source", prose.Int(u.Waiting-1))
	}
	return text
}

// Subject names the message.
func (d *Delay) Subject() string {
	return fmt.Sprintf("message %d %s", d.Message, tracefile.Envelope(d.Comm, d.Source, d.Tag))
}

// Outcome says what became of the message.
func (d *Delay) Outcome() string {
	if d.EndLine == 0 {
		return "it was never received"
	}
	return fmt.Sprint("it was received on line ", d.EndLine)
}

func (r Report) writeFindings(out io.Writer) {
	if r.Illegal == 0 {
		fmt.Fprintln(out, "Illegal:      none")
		return
	}
	fmt.Fprintf(out, "Illegal:      %s\n\n", explain.Count(r.Illegal, "answer"))
	rest := r.Illegal
	for _, f := range r.Findings[:min(len(r.Findings), shownFindings)] {
		fmt.Fprintf(out, "line %d: %s: %s\n", f.Line, f.Kind, f.Explanation)
		if f.Repeats > 0 {
			fmt.Fprintf(out, "  (%s left it out in the same way)\n", explain.Count(f.Repeats, "later answer"))
		}
		rest -= 1 + f.Repeats
	}
	if rest > 0 {
		fmt.Fprintf(out, "... and %d more; --json explains the first %d\n", rest, MaxListed)
	}
}
