package tracefile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fairmatch/fairmatch/internal/trace"
)

const sample = `{"op":"arrive","comm":4,"source":3,"tag":0,"id":1,"size":16,"match":null}
{"op":"probe","comm":4,"source":"any","tag":0,"match":1}
{"op":"post","comm":4,"source":"any","tag":"any","id":1,"match":1}
{"op":"mprobe","comm":0,"source":5,"tag":0,"match":null}
{"op":"cancel","id":1,"cancelled":false}
`

func collect(all iter.Seq2[Entry, error]) (entries []Entry, err error) {
	for e, err := range all {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func readText(text string) ([]Entry, error) { return collect(Read("t.jsonl", strings.NewReader(text))) }

func rewrite(entries []Entry) string {
	var text []byte
	for _, e := range entries {
		text = e.Append(text)
	}
	return string(text)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a Buffer takes everything
	_ = w.Close()
	return out.String()
}

// variants are other ways to save the sample.
func variants() map[string]string {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	first, rest, _ := strings.Cut(sample, "\n")
	return map[string]string{
		"plain":               sample,
		"no final newline":    strings.TrimSpace(sample),
		"CRLF":                replace("\n", "\r\n"),
		"byte-order mark":     "\ufeff" + sample,
		"joined files":        "\ufeff" + first + "\n\ufeff" + rest,
		"UTF-16":              utf16,
		"blank lines":         "\n" + replace("\n", "\n\n \t\r\n"),
		"gzip":                gzipped("\ufeff" + replace("\n", "\r\n")),
		"joined gzip":         gzipped(first+"\n") + gzipped(rest),
		"spaces":              replace(":", " : ", ",", " ,\t", "{", " { ", "}", " } "),
		"key order":           replace(`{"op":"cancel","id":1,"cancelled":false}`, `{"cancelled":false,"id":1,"op":"cancel"}`),
		"letter case":         replace(`"source":"any"`, `"source":"ANY"`, `"tag":"any"`, `"tag":"Any"`, "post", "POST"),
		"minus one":           replace(`"any"`, "-1"),
		"floats and strings":  replace(`"any"`, "-1.0", `"match":1`, `"match":1.0`, `"id":1`, `"id":"1"`),
		"escapes":             replace(`"any"`, `"\u0061ny"`, `"id"`, `"\u0069d"`),
		"unknown fields":      replace("}", `,"ID":9,"note":"a \"}\\","more":{"op":["cancel",{"id":2}]}}`),
		"unused fields":       replace(`"cancelled"`, `"comm":null,"match":null,"cancelled"`, `"op":"probe"`, `"op":"probe","id":null`),
		"null size elsewhere": replace(`"op":"post"`, `"op":"post","size":null`),
	}
}

func TestEveryVariantReadsTheSame(t *testing.T) {
	for name, text := range variants() {
		t.Run(name, func(t *testing.T) {
			entries, err := collect(Read("t", iotest.OneByteReader(strings.NewReader(text))))
			require.NoError(t, err)
			assert.Equal(t, sample, rewrite(entries))
		})
	}
}

func TestIndexesFollowFirstAppearanceWhateverTheIDs(t *testing.T) {
	ids := []int64{7, 8, 1 << 62, 9, 0}
	var text []byte
	for _, id := range ids {
		text = trace.Op{Kind: trace.Arrive, Comm: -2080374784, ID: id, Match: trace.None}.Append(text)
	}
	for _, id := range append(ids, 10) {
		text = trace.Op{Kind: trace.Probe, Match: id}.Append(text)
	}
	entries, err := readText(string(text))
	require.NoError(t, err)
	for i := range ids {
		assert.Equal(t, i, entries[i].Index)
		assert.Equal(t, i, entries[len(ids)+i].MatchIndex)
	}
	last := entries[len(entries)-1]
	assert.Equal(t, trace.None, last.MatchIndex)
	assert.Equal(t, 1, last.CommIndex)
}

var badLines = map[string]string{
	`hello`:                                `want a JSON object, found "hello"`,
	`[{"op":"cancel"}]`:                    `found a JSON array`,
	`{`:                                    `the JSON object does not end on this line`,
	`{"op":cancel}`:                        `bad JSON at column 7: invalid character 'c'`,
	`{}{}`:                                 `found "{}" after the JSON object`,
	`{}`:                                   `"op" is missing: want arrive, post, probe, mprobe or cancel`,
	`{"op":"send"}`:                        `bad op "send": want arrive, post, probe, mprobe or cancel`,
	`{"op":"cancel","id":1,"id":2}`:        `"id" appears twice`,
	`{"op":"cancel","id":1}`:               `"cancelled" is missing: want true or false`,
	`{"op":"cancel","id":-1}`:              `bad id -1: want a whole number from 0`,
	`{"op":"cancel","op":1,"id":1,"id":2}`: `"op" appears twice`,
	`{"op":"cancel","id":1,"cancelled":1}`: `bad cancelled 1: want true or false`,
	`{"op":"collect","id":1}`:              `bad op "collect"`,
	`{"op":"probe","comm":"x"}`:            `bad comm "x": want a whole number`,
	`7`:                                    `want a JSON object, found "7"`,
	strings.Repeat("x", 40):                `want a JSON object, found "` + strings.Repeat("x", 40) + `"`,
	strings.Repeat("x", 41):                `want a JSON object, found "` + strings.Repeat("x", 40) + `..."`,
	`{"op":"probe","source":1}`:            `"comm" is missing`,
	strings.Repeat(" ", MaxLineBytes):      `the line is over the limit of 1 MiB`,

	`{"op":"cancel","id":2,"cancelled":false,"collect":true}`:                   `collect of receive 2, which no earlier line posts`,
	`{"op":"cancel","id":2,"cancelled":true}`:                                   `cancel of receive 2, which no earlier line posts`,
	`{"op":"probe","comm":0,"source":1,"tag":0}`:                                `"match" is missing`,
	`{"op":"probe","comm":0,"source":-2,"tag":0,"match":null}`:                  `bad source -2: want a whole number from 0 to 1048575, or the wildcard "any" or -1`,
	`{"op":"probe","comm":0,"source":1,"tag":1.5,"match":null}`:                 `bad tag 1.5`,
	`{"op":"probe","comm":0,"source":1,"tag":2147483648,"match":null}`:          `bad tag 2147483648: want a whole number from 0 to 2147483647`,
	`{"op":"probe","comm":0,"source":1,"tag":0,"match":-1}`:                     `bad match -1: want a whole number from 0 to 9223372036854775807, or null`,
	`{"op":"post","comm":0,"source":1,"tag":0,"id":1,"match":null}`:             `receive id 1 was already used on line 3`,
	`{"op":"arrive","comm":0,"source":1,"tag":0,"id":1,"match":null}`:           `message id 1 was already used on line 1`,
	`{"op":"arrive","comm":0,"source":"any","tag":0,"id":2,"match":null}`:       `bad source "any": want a whole number from 0 to 1048575 (an arrival has no wildcard)`,
	`{"op":"arrive","comm":0,"source":1048576,"tag":0,"id":2,"match":null}`:     `bad source 1048576`,
	`{"op":"arrive","comm":0,"source":1,"tag":0,"id":-1,"match":null}`:          `bad id -1: want a whole number from 0 to 9223372036854775807`,
	`{"op":"arrive","comm":0,"source":1,"tag":0,"id":2,"size":-1,"match":null}`: `bad size -1`,
}

func TestTheEndsOfEachRangeAndTheCollectingFieldsAreRead(t *testing.T) {
	ops := []trace.Op{
		{Kind: trace.Arrive, Comm: math.MinInt, Source: 1<<20 - 1, Tag: math.MaxInt32, ID: math.MaxInt64, Size: math.MaxInt, Match: math.MaxInt64},
		{Kind: trace.Arrive, Comm: math.MaxInt, Size: 1},
		{Kind: trace.Post, Source: 1<<20 - 1, Tag: math.MaxInt32, AwaitsCollect: true},
		{Kind: trace.Post, ID: math.MaxInt64},
		{Kind: trace.Collect},
		{Kind: trace.Cancel, ID: math.MaxInt64},
	}
	var text []byte
	for _, op := range ops {
		text = op.Append(text)
	}
	entries, err := readText(string(text) + `{"op":"cancel","id":0,"cancelled":true,"collect":true}
{"op":"probe","comm":0,"source":0,"tag":0,"size":5,"match":0,"awaits_collect":true}
{"op":"arrive","comm":0,"source":0,"tag":0,"id":1,"size":null,"match":0}
{"op":"arrive","comm":0,"source":0,"tag":0,"id":2,"size":0,"match":0}`)
	require.NoError(t, err)
	var got []trace.Op
	for _, e := range entries {
		got = append(got, e.Op)
	}
	assert.Equal(t, append(ops, trace.Op{Kind: trace.Cancel, Cancelled: true}, trace.Op{Kind: trace.Probe},
		trace.Op{Kind: trace.Arrive, ID: 1}, trace.Op{Kind: trace.Arrive, ID: 2}), got)
}

func TestReadingEndsAtTheFirstErrorOrWhenTheCallerStops(t *testing.T) {
	for text, want := range map[string]int{sample + "hello\n" + sample: 6, "\x1f\x8bnot gzip at all": 1, sample + "{": 5} {
		yielded := 0
		for range UpToCut(Read("t", strings.NewReader(text)), func(err error) { assert.ErrorIs(t, err, ErrCutOff) }) {
			yielded++
		}
		assert.Equal(t, want, yielded, text)
	}
	assert.NotPanics(t, func() {
		for range UpToCut(Read("t", strings.NewReader(sample)), nil) {
			break
		}
	})
}

func TestABadLastLineIsNotCalledCutOffUnlessItIs(t *testing.T) {
	for _, last := range []string{"hello", "{}", `{"op":x`} {
		_, err := readText(sample + last)
		require.Error(t, err)
		assert.NotErrorIs(t, err, ErrCutOff, last)
	}
	_, err := collect(read("t", strings.NewReader("{\n\n\n"), limits{bytes: MaxBytes, lines: 2}))
	assert.ErrorIs(t, err, errUnclosed, "what follows it could not be read")
	_, err = collect(Read("t", iotest.ErrReader(io.ErrClosedPipe)))
	assert.EqualError(t, err, "t: line 1: cannot read the trace: io: read/write on closed pipe")
}

func TestErrorNamesTheFileTheLineAndTheCause(t *testing.T) {
	for line, cause := range badLines {
		entries, err := readText(sample + "\n" + line + "\n" + sample)
		assert.Len(t, entries, 5)
		assert.ErrorContains(t, err, "t.jsonl: line 7: "+cause)
	}
	_, err := readText(`{"op":"probe","comm":0.5}`)
	assert.EqualError(t, err, "t.jsonl: line 1: bad comm 0.5: want a whole number", "with no range, since any will do")
}

func TestCutOffLastLineIsReportedAsThat(t *testing.T) {
	for end := 1; end < len(sample); end++ {
		text := sample[:end]
		if strings.HasSuffix(strings.TrimSpace(text), "}") {
			continue
		}
		for _, after := range []string{"", "\n", "\r\n\n", "\x00\x00\x00"} {
			_, err := readText(text + after)
			require.ErrorIs(t, err, ErrCutOff, "%q", text+after)
			assert.ErrorContains(t, err, fmt.Sprintf("line %d: ", strings.Count(text, "\n")+1))
		}
	}
}

func TestCutOffLastLineMayEndInDebris(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	_, err = readText(wide[:len(wide)-9])
	assert.ErrorIs(t, err, ErrCutOff, "half a character")
	_, err = readText(sample + "\x00\x00\x00")
	assert.ErrorIs(t, err, ErrCutOff, "zeros alone")
	_, err = readText(sample + "\x00\x00\x00\n" + sample)
	assert.ErrorContains(t, err, "line 6: want a JSON object")
}

func TestDamagedGzipIsReported(t *testing.T) {
	whole := gzipped(sample)
	for end := 2; end < len(whole); end++ {
		_, err := readText(whole[:end])
		require.ErrorIs(t, err, ErrCutOff, "%d of %d bytes", end, len(whole))
	}
	_, err := readText(whole[:len(whole)-8] + "checksum")
	assert.ErrorIs(t, err, gzip.ErrChecksum)
}

// endless repeats one byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestInputPastALimitIsRefused(t *testing.T) {
	_, err := collect(Read("t", endless('x')))
	assert.ErrorContains(t, err, "t: line 1: the line is over the limit")

	_, err = collect(read("t", endless('\n'), limits{bytes: MaxBytes, lines: 100}))
	assert.ErrorContains(t, err, "t: line 101: the trace is over the limit of 100 lines")

	small := limits{bytes: 1 << 20, lines: MaxLines}
	large := strings.Repeat(strings.Repeat(" ", 1023)+"\n", 1025)
	_, err = collect(read("t", strings.NewReader(gzipped(large)), small))
	assert.ErrorContains(t, err, "t: line 1025: the trace is over the limit of 1 MiB")

	var text []byte
	for comm := range MaxComms + 1 {
		text = trace.Op{Kind: trace.Probe, Comm: comm, Match: trace.None}.Append(text)
	}
	_, err = readText(string(text))
	assert.ErrorContains(t, err, "line 65537: the trace is over the limit of 65536 communicators")

	t.Run("a file, before any of it is read", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "large")
		require.NoError(t, os.WriteFile(path, []byte(large), 0o600))
		file, err := os.Open(path)
		require.NoError(t, err)
		defer file.Close()
		_, err = collect(read("t", file, small))
		assert.ErrorContains(t, err, "t: the trace is over the limit of 1 MiB")
		_, err = collect(read("t", file, limits{bytes: int64(len(large)), lines: 1025}))
		assert.NoError(t, err, "at both limits")
		require.NoError(t, file.Close())
		_, err = collect(read("t", file, small))
		assert.ErrorIs(t, err, os.ErrClosed, "its size cannot be had")
	})
}

// FuzzRead holds that input is refused with an Error, or else survives being
// written and read again.
func FuzzRead(f *testing.F) {
	for _, text := range variants() {
		f.Add(text)
	}
	for line := range badLines {
		f.Add(sample + excerpt([]byte(line)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := readText(text)
		if err != nil {
			require.ErrorAs(t, err, new(*Error))
		}
		again, err := readText(rewrite(entries))
		require.NoError(t, err)
		require.Len(t, again, len(entries))
		for i, e := range entries {
			e.Line = i + 1
			require.Equal(t, e, again[i])
		}
	})
}

// FuzzSplit holds that split finds the fields that encoding/json finds.
func FuzzSplit(f *testing.F) {
	for _, name := range []string{"spaces", "escapes", "unknown fields"} {
		for line := range strings.Lines(variants()[name]) {
			f.Add([]byte(line))
		}
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if line = bytes.TrimSpace(line); len(line) == 0 {
			return
		}
		got, err := split(line)
		var want map[string]json.RawMessage
		if json.Unmarshal(line, &want) != nil || want == nil {
			require.Error(t, err)
		} else if err != nil {
			require.ErrorContains(t, err, "appears twice")
		} else {
			for f, name := range fieldNames {
				require.Equal(t, string(want[name]), got[f], name)
			}
		}
	})
}
