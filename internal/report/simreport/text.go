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

	"github.com/fairmatch/fairmatch/internal/text/prose"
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
	r = r.Unswept()
	t := terminal{bufio.NewWriter(w), r, color}
	if r.Name != "" {
		fmt.Fprintln(t, t.paint(bold, r.Name))
	}
	t.paragraph(r.Workload+":", bold, r.About)
	fmt.Fprintf(t, "%s\n\n", t.paint(faint, fill(strings.SplitAfter(strings.Join(r.Setup(), ","), ","), "")))
	t.service()
	if r.Workload == "keep-up" {
		t.places()
	}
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
	fmt.Fprintf(t, "%s   %s\n", t.paint(bold, "Requests answered, by rank"), t.paint(faint, "· none   ▄ a fair share   █ twice that or more"))
	t.byRank("starved", func(run Run) (counts []int, fair float64, note string) {
		note = "none"
		if n := len(run.Starved); n > 0 {
			note = t.paint(bold+";"+run.Verdict().style(), prose.Int(n)+" of "+prose.Int(run.Senders))
		}
		return run.Served, run.FairShare(), note
	})
}

// places draws each run's Places likewise.
func (t terminal) places() {
	const scale = 100 // bars takes whole numbers
	fmt.Fprintf(t, "%s   %s\n", t.paint(bold, "Mean place in a burst, by rank"), t.paint(faint, "▁ first   ▄ the middle   █ last"))
	t.byRank("range", func(run Run) (counts []int, fair float64, note string) {
		counts, note = make([]int, len(run.Served)), "none"
		for rank, place := range run.Places {
			counts[rank] = int(scale * place)
		}
		if run.Places != nil {
			note = fmt.Sprintf("%.1f-%.1f", slices.Min(run.Places[1:]), slices.Max(run.Places))
		}
		return counts, scale * run.FairPlace(), note
	})
}

// byRank draws a row of bars for each run, and a column of notes under the heading.
func (t terminal) byRank(heading string, of func(Run) (counts []int, fair float64, note string)) {
	const besidePicture = len("    252 of 255")
	runs, labelWidth := t.rows()
	first, last := runs[0].FirstSender(), len(runs[0].Served)-1
	left, right, columns := "rank "+strconv.Itoa(first), strconv.Itoa(last), min(pictureWidth, lineWidth-labelWidth-besidePicture)
	columns = max(columns, pictureWidth/2)
	if t.Sweep == "ranks" {
		right = "highest"
	} else if senders := last + 1 - first; senders < columns {
		columns -= columns % senders // so that each is as wide as the next
	}
	fmt.Fprintf(t, "%*s  %s\n", labelWidth, "", t.paint(faint, fmt.Sprintf("%s%*s  %s", left, columns-len(left), right, heading)))
	for i, run := range runs {
		t.heading(runs, i)
		counts, fair, note := of(run)
		picture := bars(counts[first:], columns, 2*fair)
		fmt.Fprintf(t, "%-*s  %s  %s\n", labelWidth, t.rowLabel(run), t.paint(run.Verdict().style(), picture), note)
	}
	fmt.Fprintln(t)
}

// figures writes the table, in parts if it is too wide.
func (t terminal) figures() {
	runs, labelWidth := t.rows()
	lines := make([]string, 2+len(runs)) // the headings take two
	for _, f := range t.Figures() {
		top, bottom, _ := strings.Cut(f.Heading, " ")
		cells := []string{top, bottom}
		for _, run := range runs {
			_, text := f.Of(run)
			cells = append(cells, text)
		}
		widest := width(slices.MaxFunc(cells, func(a, b string) int { return width(a) - width(b) }))
		if lines[0] != "" && labelWidth+width(lines[0])+2+widest > lineWidth {
			t.table(lines)
			fmt.Fprintln(t)
			clear(lines)
		}
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("  %*s", widest, cell)
		}
	}
	t.table(lines)
	fmt.Fprintf(t, "%s\n\n", t.paint(faint, wrap(t.Glossary(), "")))
}

// table writes two lines of headings, and then one for each run.
func (t terminal) table(lines []string) {
	runs, labelWidth := t.rows()
	for _, line := range lines[:2] {
		fmt.Fprintf(t, "%*s%s\n", labelWidth, "", t.paint(faint, line))
	}
	for i, run := range runs {
		t.heading(runs, i)
		fmt.Fprintf(t, "%-*s%s\n", labelWidth, t.rowLabel(run), lines[2+i])
	}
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
