package tracefile

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
)

// The file is as pml.WithTrace wrote it for the first release. Users keep such
// files, so it is never edited: a later format gets a file of its own.
func TestAStoredTraceKeepsItsMeaning(t *testing.T) {
	file, err := os.Open("testdata/stored.jsonl")
	require.NoError(t, err)
	defer file.Close()
	var got []trace.Op
	for e, err := range Read(file.Name(), file) {
		require.NoError(t, err)
		got = append(got, e.Op)
	}
	assert.Equal(t, []trace.Op{
		{Kind: trace.Post, Source: 2, Tag: trace.Any, ID: 1, Match: trace.None},
		{Kind: trace.Probe, Source: trace.Any, Tag: 7, Match: trace.None},
		{Kind: trace.Arrive, Source: 2, Tag: 9, ID: 1, Match: 1},
		{Kind: trace.Arrive, Source: 1, Tag: 7, ID: 2, Size: 5, Match: trace.None},
		{Kind: trace.Arrive, Source: 1, Tag: 7, ID: 3, Size: 64, Match: trace.None},
		{Kind: trace.Arrive, Source: 2, Tag: 7, ID: 4, Size: 8, Match: trace.None},
		{Kind: trace.Probe, Source: trace.Any, Tag: 7, Match: 2},
		{Kind: trace.Post, Source: 1, Tag: 7, ID: 2, Match: 2},
		{Kind: trace.Mprobe, Source: trace.Any, Tag: 7, Match: 4},
		{Kind: trace.Post, Source: trace.Any, Tag: 8, ID: 3, Match: trace.None},
		{Kind: trace.Cancel, ID: 3, Cancelled: true},
		{Kind: trace.Post, Source: trace.Any, Tag: trace.Any, ID: 4, Match: 3},
	}, got)
}
