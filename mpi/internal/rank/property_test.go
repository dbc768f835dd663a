package rank

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/replay"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
	"github.com/fairmatch/fairmatch/match"
)

// runAtRandom calls c as libfairmatch.so would for a random program. A receive
// that misses goes to the library, which completes or cancels it much later.
func runAtRandom(t *testing.T, r *Rank, c *Comm, random *rand.Rand) {
	type posted struct {
		id uint64
		m  Message
	}
	var inLibrary []posted
	orAny := func(n int) int { return []int{n, match.AnySource}[random.IntN(2)] }
	for id := uint64(1); id < 5000; id++ {
		m := Message{Source: random.IntN(5), Tag: random.IntN(3), Size: random.IntN(100)}
		r.Lock()
		switch step := random.IntN(10); {
		case step < 4:
			require.NoError(t, c.Arrive(m, id))
		case step < 9:
			kind := []trace.Kind{trace.Probe, trace.Mprobe, trace.Post, trace.Post, trace.Post}[random.IntN(5)]
			source, tag := orAny(m.Source), orAny(m.Tag)
			found, err := c.Ask(kind, source, tag)
			if require.NoError(t, err); found == 0 && kind == trace.Post {
				c.Post(id, source, tag)
				inLibrary = append(inLibrary, posted{id, m})
			}
		case len(inLibrary) > 3:
			i := random.IntN(len(inLibrary))
			if p := inLibrary[i]; random.IntN(4) == 0 {
				c.Cancel(p.id)
			} else {
				c.Complete(p.id, 0, p.m)
			}
			inLibrary = slices.Delete(inLibrary, i, i+1)
		}
		if r.Unlock(); id%700 == 0 {
			r.recorder.refresh()
		}
	}
}

// The audit shares no code with the figures or the engine.
func TestTheTraceIsLegalAndAgreesWithTheFigures(t *testing.T) {
	for seed, policy := range policyname.All() {
		folder := t.TempDir()
		r := begin(t, mpienv.Settings{Policy: policy.Name, Out: folder, Trace: true}, rankfile.File{Size: 1}, io.Discard)
		runAtRandom(t, r, r.Open(Group{Size: 5, World: true}), rand.New(rand.NewPCG(1, uint64(seed))))
		file := end(t, r)
		entries := func(yield func(tracefile.Entry, error) bool) {
			in, err := os.Open(filepath.Join(folder, rankfile.TraceName(0)))
			require.NoError(t, err)
			defer in.Close()
			tracefile.Read("trace", in)(yield)
		}

		replayed, err := replay.Trace(entries, []policyname.Named{policy})
		require.NoError(t, err)
		assert.Zero(t, replayed.Differences, policy.Name)

		report, err := audit.Trace(entries)
		require.NoError(t, err)
		assert.Empty(t, report.Findings, policy.Name)
		require.Len(t, file.Comms[0].Sources, len(report.Sources))
		for i, want := range report.Sources {
			got := file.Comms[0].Sources[i]
			assert.Equal(t, []int{want.Served, want.Waiting}, []int{got.Served, got.Waiting}, policy.Name)
			if assert.Equal(t, want.MaxBypass > 0, got.Worst != nil) && got.Worst != nil {
				assert.Equal(t, want.MaxBypass, got.Worst.Count, policy.Name)
			}
		}
	}
}
