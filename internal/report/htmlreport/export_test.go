package htmlreport

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/testkit/golden"
)

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func TestEachChartIsSavedWithItsTitlesAndItsKey(t *testing.T) {
	folder, r := t.TempDir(), sweepOf("n", "1", "lowest-rank")
	r.Workload = "ray"
	require.NoError(t, SaveCharts(folder, r))
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	var text strings.Builder
	for _, file := range files {
		name, isSVG := strings.CutSuffix(file.Name(), ".svg")
		if !isSVG {
			continue
		}
		assert.FileExists(t, filepath.Join(folder, name+".pdf"))
		svg := string(readFile(t, filepath.Join(folder, file.Name())))
		_, size, _ := strings.Cut(svg, "viewBox=")
		fmt.Fprintln(&text, name, inWholePoints(size[:strings.IndexByte(size, '\n')]))
		inFull := strings.HasPrefix(name, "who-was-served")
		for _, m := range textElement.FindAllStringSubmatch(svg, -1) {
			if inFull {
				fmt.Fprintf(&text, "  %s at %s, in %s\n", m[4], inWholePoints(m[1]+" "+m[2]), m[3])
			} else if strings.HasPrefix(m[3], "9.5px") { // it is no tick's
				fmt.Fprintf(&text, "  %s\n", m[4])
			}
		}
		if inFull {
			text.WriteString(shapesIn(svg))
		}
	}
	golden.Equal(t, "saved.txt", text.String())

	_, page, _ := bytes.Cut(readFile(t, filepath.Join(folder, "how-long-requests-waited.pdf")), []byte("stream\n"))
	inflated, err := zlib.NewReader(bytes.NewReader(page))
	require.NoError(t, err)
	page, err = io.ReadAll(inflated)
	require.NoError(t, err)
	assert.Contains(t, string(page), "(10\xb5s)", "a PDF's fonts are in Windows-1252")
}

func TestAKeyBreaksIntoRows(t *testing.T) {
	long := keyEntry{Text: strings.Repeat("0", 10)} // it takes 78.4 points
	f := figure{drawing: drawn(newChart("", ""), 149, 100), key: []keyEntry{long, long, long, long, long}}
	assert.Equal(t, "[{0 0} {78 0} {0 -13} {78 -13} {0 -26}]", inWholePoints(fmt.Sprint(f.keyPlaces())))
	f.width, f.key = 148, f.key[:2]
	assert.Equal(t, "[{0 0} {0 -13}]", fmt.Sprint(f.keyPlaces()))
	f.width = 1
	assert.Equal(t, "[{0 0} {0 -13}]", fmt.Sprint(f.keyPlaces()), "no row is left empty")
}

func TestAChartThatCannotBeSavedIsAnError(t *testing.T) {
	r := simreport.Report{Sweep: "collect", Runs: sweepOf("", "set", "p").Runs}
	for _, name := range []string{"who-was-served-p-with-set.svg", "who-was-served-p-with-set.pdf"} {
		folder := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(folder, name), 0o777))
		assert.ErrorContains(t, SaveCharts(folder, r), "--charts: open "+filepath.Join(folder, name))
	}
}

func TestAFigureGrowsToFitItsTitleAndItsKey(t *testing.T) {
	path, entry := filepath.Join(t.TempDir(), "figure"), keyEntry{Text: strings.Repeat("0", 20)}
	f := figure{drawn(byRank{counts: []int{1}}.chart(), 100, 100), []string{strings.Repeat("0", 30)}, []keyEntry{entry, entry}}
	require.NoError(t, f.save(path))
	// The title may take 190 points. Its line and the key's two take 13 each, and there are margins of 8.
	assert.Contains(t, inWholePoints(string(readFile(t, path+".svg"))), `viewBox="0 0 206 163"`)
}
