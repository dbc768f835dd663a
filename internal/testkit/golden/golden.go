// Package golden compares a long text with a file in testdata. "go test -update", in a
// package that uses it, rewrites the files instead: read their diff before you commit it.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

// Read returns the text of testdata/name, whichever line ends the checkout gave it.
func Read(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(tb, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// Equal checks that testdata/name has this text.
func Equal(tb testing.TB, name, got string) {
	tb.Helper()
	if *update {
		require.NoError(tb, os.WriteFile(filepath.Join("testdata", name), []byte(got), 0o666))
	}
	assert.Equal(tb, Read(tb, name), got, "if the change is meant, run the test with -update")
}
