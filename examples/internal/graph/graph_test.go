package graph_test

import (
	"bytes"
	"compress/gzip"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/examples/internal/graph"
)

func zipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}

func TestEdgeListsAsUsersHaveThem(t *testing.T) {
	const plain = "1 20 0.5\n20 3 4\n"
	for name, text := range map[string]string{
		"plain":        plain,
		"no last LF":   "1 20 0.5\n20 3 4",
		"CRLF":         "1 20 0.5\r\n\r\n20 3 4\r\n",
		"CR":           "1 20 0.5\r20 3 4\r",
		"tabs":         "1\t20\t0.5\t\n  20 \t 3\t4\n",
		"BOM":          "\ufeff" + plain,
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"gzip":         zipped(t, "\ufeff"+plain),
		"two gzips":    zipped(t, plain[:9]) + zipped(t, plain[9:]),
		"comments":     "# Nodes: 3\n% caf\xe9\n// c\n1 20 0.5 # first, of two\n  # indented\n20 3 4\n",
		"CSV":          "u,v,w\n1, 20, 0.5\n\"20\",\"3\",\"4\"\n,,\n",
		"semicolons":   "1;20;0.5\n20;3;4\n",
		"named":        "Weight,Target,Type,Source\n0.5,20,Directed,1\n4,3,,20\n",
		"other column": "source,target,type,weight\n1,20,a,0.5\n20,3,b,4\n",
		"NumPy":        "1.000e+00 2.000e+01 5.000e-01\n20.0 3.0 4.0\n",
	} {
		edges, err := graph.Read(strings.NewReader(text), true)
		require.NoError(t, err, name)
		require.Equal(t, []graph.Edge{{From: 1, To: 20, Weight: 0.5}, {From: 20, To: 3, Weight: 4}}, edges, name)
	}
}

func TestWeightsAreOptional(t *testing.T) {
	for text, weighted := range map[string]bool{"0 18446744073709551615": true, "0 18446744073709551615 -3": false} {
		edges, err := graph.Read(strings.NewReader(text), weighted)
		require.NoError(t, err)
		require.Equal(t, []graph.Edge{{To: math.MaxUint64, Weight: 1}}, edges)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	long := zipped(t, strings.Repeat("100 200\n", 1000))
	for text, want := range map[string]string{
		"# c\r\n\r\n1 2\r\n3\r\n":            `line 4: want "from to" or "from to weight", not "3"`,
		"1 2 3 4\n":                          `line 1: want "from to"`,
		"1 2\n1 x\n":                         `line 2: bad vertex "x"`,
		"1 -2\n":                             `line 1: bad vertex "-2"`,
		"1 2.5\n":                            `line 1: bad vertex "2.5"`,
		"1 18446744073709551616\n":           `line 1: bad vertex`,
		"ann bob\nbob cy\n":                  `line 2: bad vertex "bob"`,
		"1,,3\n":                             `line 1: bad vertex ""`,
		"1 2 0,5\n":                          `line 1: bad weight "0,5"`,
		"1 2 5%\n":                           `line 1: bad weight "5%"`,
		"1,2,#DIV/0!\n":                      `line 1: bad weight "#DIV/0!"`,
		"1 2 NaN\n":                          `line 1: bad weight "NaN"`,
		"1 2 -1\n":                           `line 1: negative weight -1`,
		"1 2 3\n2 3\n":                       `line 2: no weight`,
		"from,to,cost\n2,3,\n":               `line 2: no weight`,
		"1 2\n2 3 4\n":                       `line 2: a weight, though`,
		"my graph\n1 2 3\n":                  `line 2: "1 2 3" has more fields than the first line`,
		"id,source,other\n":                  `line 1: cannot tell the columns`,
		"%%MatrixMarket matrix\n3 3 1\n1 2":  `line 1: this is a Matrix Market file`,
		"1 2\n" + strings.Repeat("7", 1<<17): `line 2: too long`,
		"# nothing\n":                        `no edges`,
		"":                                   `no edges`,
		long[:len(long)-12]:                  `unexpected EOF`,
		long[:5]:                             `reading gzip`,
	} {
		_, err := graph.Read(strings.NewReader(text), true)
		require.ErrorContains(t, err, want)
	}
}

func TestVerticesAreNumberedDensely(t *testing.T) {
	edges := []graph.Edge{{From: 900, To: 5, Weight: 1}, {From: 5, To: 70, Weight: 2}, {From: 900, To: 70, Weight: 3}}
	g := graph.New(edges, false)
	require.Equal(t, []uint64{900, 5, 70}, g.Numbers)
	require.ElementsMatch(t, []graph.Arc{{To: 1, Weight: 1}, {To: 2, Weight: 3}}, g.Arcs(0))
	require.Empty(t, g.Arcs(2))
	require.ElementsMatch(t, []graph.Arc{{To: 1, Weight: 2}, {To: 0, Weight: 3}}, graph.New(edges, true).Arcs(2))
}

func TestASeedGivesOneGraph(t *testing.T) {
	require.Equal(t, graph.Generate(100, 1), graph.Generate(100, 1))
	require.NotEqual(t, graph.Generate(100, 1), graph.Generate(100, 2))
}
