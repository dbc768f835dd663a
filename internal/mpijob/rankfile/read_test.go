package rankfile

import (
	"fmt"
	"math"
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
		"":                                           "the file is empty",
		sample[:60]:                                  "bad JSON at byte 60",
		`{"rank":1}`:                                 "not a rank's file",
		`[1]`:                                        "not a rank's file",
		edited(`"version":1,`, ""):                   "bad version 0",
		edited(`"size":3`, `"size":1`):               "bad rank 1: want 0 to 0",
		edited(`"served":5`, `"served":"5"`):         "bad comms.sources.served: found string, want int",
		edited(`0.5`, `1e300`):                       "bad seconds",
		edited(`,"state":"finalized"`, ""):           `"policy" or "state" is missing`,
		`{"format":"fairmatch-rank"}`:                "bad version 0",
		`{"format":"other","version":2}`:             "not a rank's file",
		`{"started":"noon"}`:                         `parsing time "noon"`,
		edited(`"policy":"native",`, ""):             `"policy" or "state" is missing`,
		edited(`1,"rank":1`, `2,"rank":{"world":1}`): "version 2 of the format, and this release reads up to 1",
		edited(`1,"rank":1`, `2,"started":17`):       "version 2 of the format",
	} {
		_, err := Read(saved(t, text))
		assert.ErrorContains(t, err, cause)
	}
	_, err := Read(t.TempDir())
	assert.EqualError(t, err, "not a regular file")

	missing := filepath.Join(t.TempDir(), "missing")
	_, err = Read(missing)
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.NotContains(t, err.Error(), missing)
	assert.False(t, Is(missing))
}

func TestAFileOverTheLimitIsNotRead(t *testing.T) {
	path := saved(t, sample)
	require.NoError(t, os.Truncate(path, 256<<20))
	assert.True(t, Is(path))
	require.NoError(t, os.Truncate(path, 256<<20+1))
	_, err := Read(path)
	require.EqualError(t, err, "the file is over the limit of 256 MiB")
}

func TestEachFigureIsCheckedAgainstBothEndsOfItsRange(t *testing.T) {
	const count, seconds = 1 << 50, 1 << 32
	const file, source = `{"format":"fairmatch-rank","version":1,"size":3,"policy":"native","state":"running",%s}`, `"comms":[{"sources":[{%s}]}]`
	inSource := func(field string) string { return fmt.Sprintf(source, field) }
	for _, c := range []struct {
		name, field     string
		lowest, highest int64
	}{
		{"size", `"size":%d`, 1, 1 << 22},
		{"rank", `"rank":%d`, 0, 2},
		{"seconds", `"seconds":%d`, 0, seconds},
		{"omitted_comms", `"omitted_comms":%d`, 0, count},
		{"rank in omitted_served", `"omitted_served":{"%d":1}`, -1, 2},
		{"omitted_served", `"omitted_served":{"1":%d}`, 0, count},
		{"source", inSource(`"source":%d`), 0, count},
		{"world_rank", inSource(`"world_rank":%d`), -1, 2},
		{"served", inSource(`"served":%d`), 0, count},
		{"max_wait", inSource(`"max_wait":%d`), 0, count},
		{"waiting", inSource(`"waiting":%d`), 0, count},
		{"count", inSource(`"worst":{"count":%d}`), 0, count},
		{"seconds", inSource(`"worst":{"seconds":%d}`), 0, seconds},
		{"passed_over", inSource(`"oldest":{"passed_over":%d}`), 0, count},
		{"seconds", inSource(`"oldest":{"seconds":%d}`), 0, seconds},
	} {
		read := func(value int64) error {
			_, err := Read(saved(t, fmt.Sprintf(file, fmt.Sprintf(c.field, value))))
			return err
		}
		for good, bad := range map[int64]int64{c.lowest: c.lowest - 1, c.highest: c.highest + 1} {
			assert.NoError(t, read(good), c.field)
			assert.EqualError(t, read(bad), fmt.Sprintf("bad %s %d: want %d to %d", c.name, bad, c.lowest, c.highest))
		}
	}
}

func TestWriteLeavesOneWholeFileOrAnError(t *testing.T) {
	folder := t.TempDir()
	f := File{Rank: 1, Size: 2, Policy: Native, State: Running}
	require.NoError(t, f.Write(folder))
	assert.NoFileExists(t, filepath.Join(folder, ".rank-1.json"))
	text, err := os.ReadFile(filepath.Join(folder, "rank-1.json"))
	require.NoError(t, err)
	assert.Equal(t, `{"format":"fairmatch-rank","version":1,"rank":1,"size":2,"policy":"native","library":"","program":"","host":"",`+
		`"started":"0001-01-01T00:00:00Z","seconds":0,"state":"running","traced":false,"comms":null}`+"\n", string(text))

	assert.ErrorContains(t, f.Write(filepath.Join(folder, "missing")), "open ")
	require.NoError(t, os.Mkdir(filepath.Join(folder, "rank-0.json"), 0o777))
	assert.ErrorContains(t, File{}.Write(folder), "rename ")
	f.Seconds = math.NaN()
	assert.ErrorContains(t, f.Write(folder), "NaN")
}

func TestAFileIsKnownByItsContent(t *testing.T) {
	assert.True(t, Is(saved(t, sample[:60])))
	for _, text := range []string{"", "hello", `{"op":"cancel","note":"fairmatch-rank"}` + "\n" + sample, `{"format":2}`, `["format","fairmatch-rank"]`,
		`{"rank":x,"format":"fairmatch-rank"}`, `{1:"fairmatch-rank"}`} {
		assert.False(t, Is(saved(t, text)), text)
	}
}

func TestRankOfTakesOnlyTheNamesThatARankWrites(t *testing.T) {
	for _, want := range []int{0, 12} {
		rank, ok := RankOf(Name(want))
		assert.True(t, ok)
		assert.Equal(t, want, rank)
	}
	for _, name := range []string{"12", "rank-.json", "rank-99999999999999999999.json", ".rank-12.json", "rank-012.json", "rank--1.json", "rank-12.json~", TraceName(12)} {
		_, ok := RankOf(name)
		assert.False(t, ok, name)
	}
}
