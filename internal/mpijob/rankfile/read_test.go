package rankfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const sample = `{"format":"fairmatch-rank","version":1,"rank":1,"size":3,"policy":"native","seconds":2,"state":"finalized",
"comms":[{"number":0,"sources":[{"source":2,"world_rank":2,"served":5,"worst":{"count":7,"seconds":0.5}}]}]}`

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func edited(old, with string) string { return strings.Replace(sample, old, with, 1) }

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	want := File{Format: Format, Version: 1, Rank: 1, Size: 3, Policy: Native, Seconds: 2, State: Finalized, Comms: []Comm{
		{Sources: []Source{{Source: 2, WorldRank: 2, Served: 5, Worst: &Bypass{Count: 7, Seconds: 0.5}}}},
	}}
	for _, text := range []string{sample, "\ufeff" + sample, wide, edited("{", `{"added later":{"format":[1]},`+"\r\n")} {
		path := saved(t, text)
		got, err := Read(path)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.True(t, Is(path))
	}
}

func TestABadFileIsRefusedWithTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                      "the file is empty",
		sample[:60]:                             "bad JSON at byte 60",
		`{"rank":1}`:                            "not a rank's file",
		`[1]`:                                   "not a rank's file",
		edited(`"version":1,`, ""):              "bad version 0",
		edited(`"size":3`, `"size":1`):          "bad rank 1: want 0 to 0",
		edited(`"size":3`, `"size":2000000000`): "bad size 2000000000",
		edited(`"world_rank":2`, `"world_rank":3`):   "bad world_rank 3: want -1 to 2",
		edited(`"served":5`, `"served":-5`):          "bad served -5",
		edited(`"served":5`, `"served":"5"`):         "bad comms.sources.served: found string, want int",
		edited(`0.5`, `1e300`):                       "bad seconds",
		edited(`"policy":"native",`, ""):             `"policy" or "state" is missing`,
		edited("{", `{"omitted_served":{"3":1},`):    "bad rank in omitted_served 3",
		edited(`1,"rank":1`, `2,"rank":{"world":1}`): "version 2 of the format, and this release reads up to 1",
		edited(`1,"rank":1`, `2,"started":17`):       "version 2 of the format",
	} {
		_, err := Read(saved(t, text))
		assert.ErrorContains(t, err, cause)
	}
	_, err := Read(t.TempDir())
	assert.EqualError(t, err, "not a regular file")
}

func TestAFileIsKnownByItsContent(t *testing.T) {
	assert.True(t, Is(saved(t, sample[:60])))
	for _, text := range []string{"", "hello", `{"op":"cancel","note":"fairmatch-rank"}` + "\n" + sample, `{"format":2}`} {
		assert.False(t, Is(saved(t, text)), text)
	}
}

func TestRankOfTakesOnlyTheNamesThatARankWrites(t *testing.T) {
	rank, ok := RankOf(Name(12))
	assert.True(t, ok)
	assert.Equal(t, 12, rank)
	for _, name := range []string{"12", ".rank-12.json", "rank-012.json", "rank--1.json", "rank-12.json~", TraceName(12)} {
		_, ok := RankOf(name)
		assert.False(t, ok, name)
	}
}
