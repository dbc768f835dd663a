package rank

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
)

const (
	// The file is written at gaps that double from the first to the last, so that a
	// job that is killed early leaves figures too. While the rank receives nothing,
	// only its ages change, and the gaps grow with those, up to idleGap.
	firstGap, lastGap, idleGap = 50 * time.Millisecond, time.Second, time.Minute

	// keptFreed is how many of the communicators that the program has freed stay in the file.
	keptFreed = 32
)

// A recorder keeps a rank's file and trace up to date.
type recorder struct {
	settings mpienv.Settings
	log      io.Writer

	writing sync.Mutex // held for the whole of a write, and taken before mu
	written time.Time
	active  time.Time // the last write with news in it
	failed  bool      // a write has, and the log says so

	mu      *sync.Mutex // the rank's; guards the rest
	file    rankfile.File
	changed bool
	opened  int
	live    map[*figures]bool
	trace   *tracer
}

func newRecorder(s mpienv.Settings, mu *sync.Mutex, log io.Writer) *recorder {
	return &recorder{settings: s, log: log, mu: mu, live: map[*figures]bool{}}
}

func (r *recorder) begin(job rankfile.File, spawn string) (err error) {
	r.file = job
	r.file.Policy, r.file.Traced = r.settings.Policy, r.settings.Trace
	r.file.Started, r.file.State = time.Now(), rankfile.Running
	r.file.Host, _ = os.Hostname() // only a label
	if r.settings.Out == "" {
		return nil
	}
	if spawn != "" {
		r.settings.Out = filepath.Join(r.settings.Out, "spawned-"+url.PathEscape(spawn))
	}
	if err := r.prepareFolder(); err != nil {
		return fmt.Errorf("rank %d cannot keep its figures: %w", job.Rank, err)
	}
	go func() {
		for gap := firstGap; ; gap = min(2*gap, lastGap) {
			time.Sleep(gap)
			r.refresh()
		}
	}()
	return nil
}

func (r *recorder) prepareFolder() error {
	folder := r.settings.Out
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	// An earlier run may have had more ranks. Each rank clears its share of those.
	for rank := r.file.Rank; ; rank += r.file.Size {
		_ = os.Remove(filepath.Join(folder, rankfile.TraceName(rank))) // there may be none
		err := os.Remove(filepath.Join(folder, rankfile.Name(rank)))
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
	}
	if r.settings.Trace {
		file, err := os.Create(filepath.Join(folder, rankfile.TraceName(r.file.Rank)))
		if err != nil {
			return err
		}
		r.trace = newTracer(file)
	}
	return r.snapshot().Write(folder)
}

func (r *recorder) open(g Group) *figures {
	number := 0
	if !g.World {
		r.opened++
		number = r.opened
	}
	f := newFigures(number, g)
	r.live[f] = true
	return f
}

// close moves a communicator's figures into the file, which keeps the least fair.
func (r *recorder) close(f *figures) {
	delete(r.live, f)
	if len(f.sources) == 0 {
		return
	}
	freed := append(r.file.Comms, f.report())
	slices.SortStableFunc(freed, func(a, b rankfile.Comm) int { return cmp.Compare(unfairness(b), unfairness(a)) })
	if r.file.Comms = freed; len(freed) <= keptFreed {
		return
	}
	r.file.Comms = freed[:keptFreed]
	if r.file.OmittedComms++; r.file.OmittedServed == nil {
		r.file.OmittedServed = map[int]int{}
	}
	for _, s := range freed[keptFreed].Sources {
		r.file.OmittedServed[s.WorldRank] += s.Served
	}
}

// unfairness is a communicator's worst bypass, for each of its senders.
func unfairness(c rankfile.Comm) (worst float64) {
	for _, s := range c.Sources {
		if s.Worst != nil {
			worst = max(worst, float64(s.Worst.Count)/float64(len(c.Sources)))
		}
	}
	return worst
}

func (r *recorder) snapshot() rankfile.File {
	file := r.file
	file.Seconds = time.Since(file.Started).Seconds()
	file.OmittedServed = maps.Clone(file.OmittedServed)
	file.Comms = append([]rankfile.Comm{}, file.Comms...)
	for f := range r.live {
		if len(f.sources) > 0 {
			file.Comms = append(file.Comms, f.report())
		}
	}
	slices.SortFunc(file.Comms, func(a, b rankfile.Comm) int { return cmp.Compare(a.Number, b.Number) })
	return file
}

func (r *recorder) end(state rankfile.State) {
	r.mu.Lock()
	r.file.State, r.changed = state, true
	if r.settings.Out == "" {
		defer r.mu.Unlock()
		summarize(r.log, r.snapshot())
		return
	}
	r.mu.Unlock()
	r.refresh()
}

// refresh writes the file, if that is due. A failure is no reason to stop the program.
func (r *recorder) refresh() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	if r.changed {
		r.active = time.Now()
	} else if r.file.State != rankfile.Running || time.Since(r.written) < min(time.Since(r.active)/8, idleGap) {
		r.mu.Unlock()
		return
	}
	file, traceErr := r.snapshot(), r.trace.flush()
	r.changed, r.written = false, time.Now()
	r.mu.Unlock()

	if traceErr != nil {
		fmt.Fprintf(r.log, "fairmatch: warning: the trace of rank %d ends early: %v\n", file.Rank, traceErr)
	}
	if err := file.Write(r.settings.Out); err != nil && !r.failed {
		r.failed = true
		fmt.Fprintf(r.log, "fairmatch: warning: rank %d cannot update its figures: %v\n", file.Rank, err)
	}
}
