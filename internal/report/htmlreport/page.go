// Package htmlreport writes the reports of "fairmatch sim" and "fairmatch audit"
// as one page that needs nothing else: no script, no font and no request.
//
// The finding comes first, then the figures and the charts, and last the command
// that repeats it.
package htmlreport

import (
	_ "embed" // for the template
	"html/template"
	"io"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

//go:embed page.html
var pageTemplate string

type page struct {
	Name, Subject, Headline string
	Warning                 string
	Findings                []finding
	About                   []string
	Table                   table
	Sections                []section
	Command                 string
}

// A finding's Class, like a panel's, is fair, unfair or starves.
type finding struct{ Class, Subject, Text string }

type table struct {
	Title, Note string
	Headings    []string
	Rows        []row
}

type row struct {
	Class, Label string
	Cells        []cell
}

// A cell with a Path also carries the exact figure, which is there in the JSON.
type cell struct {
	Text, Path string
	Value      float64
}

type section struct {
	Title, Note string
	Key         []keyEntry
	Panels      []panel
}

type keyEntry struct {
	Color        rgb
	Symbol, Text string
}

type panel struct {
	Class, Caption, Remark string
	SVG                    template.HTML
}

// A panel is drawn for the width that it will have, so that all text is one size.
const (
	pageWidth   = 780
	panelHeight = 170
)

// panelWidth returns the width of each of n panels. Four make two rows.
func panelWidth(n int) vg.Length {
	const gap = 18
	across := vg.Length([...]int{1, 1, 2, 3, 2, 3}[min(n, 5)])
	return (pageWidth - gap*(across-1)) / across
}

func (p page) write(w io.Writer) error {
	t, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// inline draws a chart as an element of the page. The canvas escapes its text.
func inline(p *plot.Plot, width, height vg.Length) template.HTML {
	canvas := vgsvg.New(width, height)
	p.Draw(draw.New(canvas))
	var svg strings.Builder
	_, _ = canvas.WriteTo(&svg) // a Builder cannot fail
	_, element, _ := strings.Cut(svg.String(), "<svg")
	return template.HTML(`<svg role="img"` + element)
}
