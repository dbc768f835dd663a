package simreport

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fairmatch/fairmatch/internal/prose"
)

// The text fits a terminal of 80 columns.
const (
	lineWidth    = 80
	pictureWidth = 51 // 255 senders, 5 to a column
	seriesWidth  = 60
)

// A terminal writes the report, with or without ANSI styles.
type terminal struct {
	*bufio.Writer
	Report
	color bool
}

const bold, faint = "1", "2"

func (v Verdict) style() string { return [...]string{Fair: "32", Unfair: "33", Starves: "31"}[v] }

func (t terminal) paint(style, s string) string {
	if !t.color {
		return s
	}
	return "\x1b[" + style + "m" + s + "\x1b[0m"
}

// WriteText tells the outcome for a terminal.
func (r Report) WriteText(w io.Writer, color bool) error {
	t := terminal{bufio.NewWriter(w), r, color}
	if r.Name != "" {
		fmt.Fprintln(t, t.paint(bold, r.Name))
	}
	t.paragraph(r.Workload+":", bold, r.About)
	fmt.Fprintf(t, "%s\n\n", t.paint(faint, fill(strings.SplitAfter(strings.Join(r.Setup(), ","), ","), "")))
	t.service()
	t.figures()
	if r.Workload == "ray" && r.Sweep == "" {
		t.ray()
	}
	for _, f := range r.Findings() {
		t.paragraph(f.Policy, bold+";"+f.Verdict.style(), f.Text)
	}
	if note := r.InterruptionNote(); note != "" {
		fmt.Fprintf(t, "\n%s\n", wrap(note, ""))
	}
	return t.Flush()
}

// InterruptionNote says where the runs were cut short, if they were.
func (r Report) InterruptionNote() string {
	if !r.Interrupted {
		return ""
	}
	last := r.Runs[len(r.Runs)-1]
	if !last.Interrupted {
		return fmt.Sprintf("Interrupted after %s. The later runs were not made.", r.Label(last))
	}
	return fmt.Sprintf("Interrupted: the figures of %s cover %s of %s, and no later run was made.",
		r.Label(last), prose.Duration(last.Elapsed), prose.Duration(last.Settings.Duration))
}

func (t terminal) paragraph(subject, style, rest string) {
	fmt.Fprintln(t, t.paint(style, subject)+strings.TrimPrefix(wrap(subject+" "+rest, "  "), subject))
}

// rows returns the runs in the order of the tables, and the width of their labels.
// In a sweep, a policy's name heads its rows.
func (t terminal) rows() (runs []Run, labelWidth int) {
	runs = slices.Concat(t.ByPolicy()...)
	for _, run := range runs {
		labelWidth = max(labelWidth, width(run.Policy), width(t.rowLabel(run)))
	}
	return runs, labelWidth
}

func (t terminal) rowLabel(run Run) string {
	if t.Sweep == "" {
		return run.Policy
	}
	return " " + t.Sweep + " " + run.Value
}

func (t terminal) heading(runs []Run, i int) {
	if t.Sweep != "" && (i == 0 || runs[i-1].Policy != runs[i].Policy) {
		fmt.Fprintln(t, runs[i].Policy)
	}
}

// service draws each run's Served, on a scale on which a fair share is half height.
func (t terminal) service() {
	runs, labelWidth := t.rows()
	fmt.Fprintf(t, "%s   %s\n", t.paint(bold, "Requests answered, by rank"), t.paint(faint, "· none   ▄ a fair share   █ twice that or more"))

	first, last := runs[0].FirstSender(), len(runs[0].Served)-1
	left, right, columns := "rank "+strconv.Itoa(first), strconv.Itoa(last), pictureWidth
	if t.Sweep == "ranks" {
		right = "highest"
	} else if senders := last + 1 - first; senders < columns {
		columns -= columns % senders // so that each is as wide as the next
	}
	fmt.Fprintf(t, "%*s  %s\n", labelWidth, "", t.paint(faint, fmt.Sprintf("%s%*s  starved", left, columns-len(left), right)))
	for i, run := range runs {
		t.heading(runs, i)
		style, starved := run.Verdict().style(), "none"
		if n := len(run.Starved); n > 0 {
			starved = t.paint(bold+";"+style, prose.Int(n)+" of "+prose.Int(run.Senders))
		}
		picture := bars(run.Served[first:], columns, 2*run.FairShare())
		fmt.Fprintf(t, "%-*s  %s  %s\n", labelWidth, t.rowLabel(run), t.paint(style, picture), starved)
	}
	fmt.Fprintln(t)
}

func (t terminal) figures() {
	runs, labelWidth := t.rows()
	lines := make([]string, 2+len(runs)) // the headings take two
	for _, f := range Figures() {
		top, bottom, _ := strings.Cut(f.Heading, " ")
		cells := []string{top, bottom}
		for _, run := range runs {
			_, text := f.Of(run)
			cells = append(cells, text)
		}
		widest := width(slices.MaxFunc(cells, func(a, b string) int { return width(a) - width(b) }))
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("  %*s", widest, cell)
		}
	}
	for _, line := range lines[:2] {
		fmt.Fprintf(t, "%*s%s\n", labelWidth, "", t.paint(faint, line))
	}
	for i, run := range runs {
		t.heading(runs, i)
		fmt.Fprintf(t, "%-*s%s\n", labelWidth, t.rowLabel(run), lines[2+i])
	}
	fmt.Fprintf(t, "%s\n\n", t.paint(faint, wrap(Glossary, "")))
}

// ray draws the highest rank's intervals beside the log of 2011.
func (t terminal) ray() {
	settings := t.Runs[0].Settings
	title := fmt.Sprintf("Rank %d, in intervals of %s, beside Ray's log", settings.Ranks-1, prose.Duration(settings.Interval))
	fmt.Fprintf(t, "%s%s\n", t.paint(bold, title), t.paint(faint, fmt.Sprintf("%*s", lineWidth-width(title), "mean")))

	modelTop, logTop := RayPeaks(t.Runs)
	row := func(label, style string, counts []int, top int) {
		if len(counts) > 0 {
			picture := fmt.Sprintf("%-*s", seriesWidth, bars(counts, min(len(counts), seriesWidth), float64(top)))
			fmt.Fprintf(t, "  %-13s%s %4.0f\n", label, t.paint(style, picture), float64(sum(counts))/float64(len(counts)))
		}
	}
	for _, run := range t.Runs {
		own, replies := Series(run.Intervals)
		loggedOwn, loggedReplies := Series(RayLog(run.Policy))
		fmt.Fprintln(t, run.Policy)
		row("own requests", run.Verdict().style(), own, modelTop)
		row("  in 2011", faint, loggedOwn, logTop)
		row("replies", run.Verdict().style(), replies, modelTop)
		row("  in 2011", faint, loggedReplies, logTop)
	}
	fmt.Fprintf(t, "%s\n\n", t.paint(faint, wrap(RayCredit+" "+RayCaveat, "")))
}

// bars draws counts in so many columns, each the mean of those that it covers.
// Only a column of zeros has no bar.
func bars(counts []int, columns int, top float64) string {
	glyphs := []rune("·▁▂▃▄▅▆▇█")
	picture := make([]rune, columns)
	for i := range picture {
		from := i * len(counts) / columns
		covered := counts[from:max(from+1, (i+1)*len(counts)/columns)]
		height := 0
		if mean := float64(sum(covered)) / float64(len(covered)); mean > 0 {
			height = max(1, int(math.Round(min(1, mean/top)*float64(len(glyphs)-1))))
		}
		picture[i] = glyphs[height]
	}
	return string(picture)
}

// wrap breaks text into lines, and indents all but the first.
func wrap(text, indent string) string { return fill(strings.Fields(text), indent) }

func fill(words []string, indent string) string {
	var out strings.Builder
	column := 0
	for _, word := range words {
		if column > 0 && column+1+width(word) > lineWidth {
			out.WriteString("\n" + indent)
			column = len(indent)
		} else if column > 0 {
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column += width(word)
	}
	return out.String()
}

func width(s string) int { return utf8.RuneCountInString(s) }
