package rank

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

// A disk is a file in memory, which fails while it has an error.
type disk struct {
	text []byte
	err  error
}

func (d *disk) WriteAt(p []byte, at int64) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	d.text = append(d.text, make([]byte, max(0, int(at)+len(p)-len(d.text)))...)
	return copy(d.text[at:], p), nil
}

func TestAReceiveThatTheLibraryMatchesIsWrittenWhereItWasPosted(t *testing.T) {
	var d disk
	tr := newTracer(&d)
	tr.post(10, 3, trace.Any, 7)
	tr.post(11, 3, 2, 7) // which never ends
	require.NoError(t, tr.flush())
	tr.post(12, 4, 1, trace.Any)
	assert.EqualValues(t, 1, tr.arrive(3, Message{1, 8, 16}))
	tr.answer(trace.Op{Kind: trace.Probe, Comm: 3, Source: 1, Tag: 8, Match: 1})
	tr.answer(trace.Op{Kind: trace.Post, Comm: 3, Source: 1, Tag: 8, Match: 1})
	tr.post(13, 3, 1, 9)
	for range 2 { // each ends once
		tr.complete(13, Message{1, 9, 4})
		tr.cancel(12)
		tr.complete(10, Message{2, 7, 0})
	}
	require.NoError(t, tr.flush())
	assert.Len(t, tr.gaps, 1)

	gap := func(text string) string { return fmt.Sprintf("%-255s\n", text) }
	assert.Equal(t, gap(`{"op":"post","comm":3,"source":"any","tag":7,"id":1,"match":null}
{"op":"arrive","comm":3,"source":2,"tag":7,"id":3,"match":1}`)+gap("")+gap(`{"op":"post","comm":4,"source":1,"tag":"any","id":3,"match":null}
{"op":"cancel","id":3,"cancelled":true}`)+`{"op":"arrive","comm":3,"source":1,"tag":8,"id":1,"size":16,"match":null}
{"op":"probe","comm":3,"source":1,"tag":8,"match":1}
{"op":"post","comm":3,"source":1,"tag":8,"id":4,"match":1}
{"op":"post","comm":3,"source":1,"tag":9,"id":5,"match":null}
{"op":"arrive","comm":3,"source":1,"tag":9,"id":2,"size":4,"match":5}
`, string(d.text))
}

func TestATraceIsWrittenOnce64KiBArePending(t *testing.T) {
	var d disk
	tr := newTracer(&d)
	for id := range uint64(256) {
		tr.post(id, 0, 1, 7)
	}
	assert.Empty(t, d.text)
	tr.arrive(0, Message{})
	assert.Len(t, d.text, 64<<10)
}

func TestATraceStopsAtEachLimitOfTheFormat(t *testing.T) {
	arrive := func(tr *tracer, comm int) { tr.arrive(comm, Message{}) }
	probe := func(tr *tracer, comm int) { tr.answer(trace.Op{Kind: trace.Probe, Comm: comm}) }
	post := func(tr *tracer, comm int) { tr.post(1, comm, 0, 0) }
	for name, c := range map[string]struct {
		add                  func(tr *tracer, comm int)
		lines, written, comm int // one of them is the most that leaves room
	}{
		"lines, with an arrival": {add: arrive, lines: tracefile.MaxLines - 1},
		"lines, with a probe":    {add: probe, lines: tracefile.MaxLines - 1},
		"lines, with a receive":  {add: post, lines: tracefile.MaxLines - 2},
		"bytes":                  {add: post, written: tracefile.MaxBytes - gapBytes},
		"communicators":          {add: arrive, comm: tracefile.MaxComms - 1},
	} {
		for more, want := range []error{nil, errFull} {
			tr := newTracer(nil)
			tr.lines, tr.written = c.lines+more, int64(c.written+more)
			c.add(tr, c.comm+more)
			assert.Equal(t, want, tr.err, name)
			assert.Equal(t, want == nil, len(tr.pending) > 0, name)
		}
	}
}

func TestATraceStopsAtItsFirstFailureAndTellsOfItOnce(t *testing.T) {
	full := errors.New("disk full")
	d := disk{err: full}
	tr := newTracer(&d)
	tr.arrive(0, Message{})
	tr.writePending()
	d.err = nil
	tr.arrive(tracefile.MaxComms, Message{})
	tr.arrive(0, Message{})
	assert.Equal(t, full, tr.flush())
	assert.NoError(t, tr.flush())
	assert.Empty(t, strings.Trim(string(d.text), "\x00"))
}
