package htmlreport

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot/vg"

	"github.com/fairmatch/fairmatch/internal/testkit/golden"
)

var (
	chartElement = regexp.MustCompile(`(?s)<svg role="img" class="(\w*)" width="(\S+)" height="(\S+)".*?</svg>\n`)
	textElement  = regexp.MustCompile(`<text x="(\S+)" y="(\S+)"[^>]*font-size:([^"]*)">(.*)</text>`)
	pathElement  = regexp.MustCompile(`<path d="(.*)" style="(?:fill:none;)?(.*)" />`)
	decimal      = regexp.MustCompile(`-?\d+\.\d+(e-\d+)?`)
)

func inWholePoints(s string) string {
	return decimal.ReplaceAllStringFunc(s, func(number string) string {
		x, _ := strconv.ParseFloat(number, 64)
		return strconv.Itoa(int(math.Round(x))) // never -0, which would depend on the processor
	})
}

// shapesIn has a line for each style in an SVG, with its paths. It only counts those of the axes and the grid.
func shapesIn(svg string) (lines string) {
	var styles []string
	paths := map[string][]string{}
	for _, m := range pathElement.FindAllStringSubmatch(svg, -1) {
		if paths[m[2]] = append(paths[m[2]], inWholePoints(m[1])); len(paths[m[2]]) == 1 {
			styles = append(styles, m[2])
		}
	}
	for _, style := range styles {
		shown := strings.Join(paths[style], " ")
		if lower := strings.ToLower(style); strings.Contains(lower, mist.Hex()) || strings.Contains(lower, grey.Hex()) {
			shown = fmt.Sprint("×", len(paths[style]))
		}
		lines += "  " + strings.ReplaceAll(style, "stroke-", "") + " " + shown + "\n"
	}
	return lines
}

// bodyOf returns a page without its head, and with each chart cut down to its texts and shapes.
func bodyOf(t *testing.T, write func(io.Writer) error) string {
	var page strings.Builder
	require.NoError(t, write(&page))
	_, body, _ := strings.Cut(page.String(), "<body>\n")
	return chartElement.ReplaceAllStringFunc(body, func(svg string) string {
		m := chartElement.FindStringSubmatch(svg)
		size := strings.TrimSpace(m[1]+" chart") + " of " + m[2] + " by " + m[3]
		if m[1] == "narrow" {
			return size
		}
		var texts []string
		for _, text := range textElement.FindAllStringSubmatch(svg, -1) {
			texts = append(texts, text[4])
		}
		return size + ": " + strings.Join(texts, "|") + "\n" + shapesIn(svg)
	})
}

func assertPage(t *testing.T, name string, write func(io.Writer) error) {
	golden.Equal(t, name, bodyOf(t, write))
}

func TestPanelsFillTheirRows(t *testing.T) {
	var widths []vg.Length
	for n := 1; n <= 6; n++ {
		widths = append(widths, panelWidth(n))
	}
	assert.Equal(t, []vg.Length{780, 381, 248, 381, 248, 248}, widths)
}

func TestOnlyAChartThatIsWiderThanAPhoneIsDrawnTwice(t *testing.T) {
	p := byRank{counts: []int{1}}.chart()
	assert.Equal(t, 1, strings.Count(string(drawn(p, 262, 100).HTML()), "<svg"))
	twice := string(drawn(p, 263, 100).HTML())
	assert.Equal(t, 2, strings.Count(twice, "<svg"))
	assert.Contains(t, twice, "font-family:Liberation Sans,Arial,Helvetica,sans-serif;")
}

func TestAPageThatCannotBeWrittenIsAnError(t *testing.T) {
	reader, w := io.Pipe()
	require.NoError(t, reader.Close())
	assert.ErrorIs(t, page{}.write(w), io.ErrClosedPipe)
	assert.ErrorIs(t, WritePicture(w, nil), io.ErrClosedPipe)
}
