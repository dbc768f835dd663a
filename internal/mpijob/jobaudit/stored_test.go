package jobaudit

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The folders are as jobs on Open MPI 5.0.11 left them. Users keep such folders, so
// these are never edited: a later version gets its own.
const stored = "testdata/version-1/"

func TestAStoredFolderKeepsItsMeaning(t *testing.T) {
	r, _ := judge(t, stored+"traced")
	workers := func(source, commSource int) Path { return Path{0, 1, "workers", source, commSource, false} }
	assert.Equal(t, []Starvation{
		{Bypass{workers(1, 2), 1, 1, false, 45, 0.000393087, false}, 30},
		{Bypass{workers(2, 1), 1, 1, false, 40, 0.000450903, true}, 30},
	}, r.Starvations)
	assert.Equal(t, []Unasked{{Path{0, 0, "MPI_COMM_WORLD", 1, 1, false}, 9, 0.000036745, 1}}, r.Unasked)
	assert.Equal(t, []int{0, 0, 6, 40}, r.Served)
	assert.Equal(t, Receiver{0, "node1", "finalized", 45, true, true}, r.Receivers[0])
	assert.Equal(t, 168, r.Operations, "as many as its trace has")
	assert.Zero(t, r.Illegal)
	assertWarns(t, r)

	r, _ = judge(t, stored+"waitany")
	assert.Equal(t, []int{2, 3}, r.Starved)
	assert.True(t, r.WorstBypass.Waitany)
}

func TestTheManualShowsTheVerdictOnAStoredFolder(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/mpi-audit.md")
	require.NoError(t, err)
	r, text := judge(t, stored+"native")
	assert.Equal(t, []int{1, 2, 3, 5, 6}, r.Starved)
	assert.Contains(t, strings.ReplaceAll(string(manual), "\r\n", "\n"), text)
}
