package sim

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/pml"
)

// RunRank makes a live run as one rank of a job, whose other ranks may be in other
// processes. It is collective: every rank of comm calls it, with the same Config.
// The workload gets a duplicate of comm, with the Config's policy.
//
// Config.Ranks and Config.Live are ignored, and Config.Trace must be nil; trace
// with pml.WithTrace instead. Rank 0 gets the figures and the progress. The other
// ranks get only Result.Interrupted, on which all agree.
func RunRank(ctx context.Context, comm *pml.Comm, c Config) (Result, error) {
	if c.Trace != nil {
		return Result{}, errors.New("a rank of a job cannot be traced by the simulator, which did not create it")
	}
	c.Ranks, c.Live = comm.Size(), true
	c, err := c.Resolve()
	if err != nil {
		return Result{}, err
	}
	patient, cancel := withGrace(ctx)
	defer cancel()
	control, err := comm.Dup(patient, nil)
	if err != nil {
		return Result{}, err
	}
	defer control.Free() //nolint:errcheck // It fails only if the rank is closed.
	work, err := comm.Dup(patient, c.Policy)
	if err != nil {
		return Result{}, err
	}
	defer work.Free() //nolint:errcheck // Likewise.
	return runLive(ctx, coordinator{patient, control}, work, &c, nil)
}

// withGrace returns a context that ends a while after ctx, which leaves an
// interrupted job the time to gather its figures.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 10 * time.Second
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-patient.Done():
		case <-time.After(grace):
			cancel()
		}
	})
	return patient, func() { stop(); cancel() }
}

func runGoroutines(ctx context.Context, c *Config, options []pml.Option, trace *gate) (result Result, err error) {
	work, err := pml.NewLocal(c.Ranks, options...)
	if err != nil {
		return Result{}, err
	}
	// A separate world keeps the coordination out of the trace.
	control, err := pml.NewLocal(c.Ranks)
	if err != nil {
		return Result{}, err
	}
	defer control.Close()

	ranks, healthy := errgroup.WithContext(context.WithoutCancel(ctx))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(healthy, cancel)
	for rank := range c.Ranks {
		ranks.Go(func() error {
			r, err := runLive(ctx, coordinator{healthy, control.Comm(rank)}, work.Comm(rank), c, trace)
			if rank == 0 {
				result = r
			}
			return err
		})
	}
	if err := errors.Join(ranks.Wait(), work.Close()); err != nil {
		return Result{}, err
	}
	return result, nil
}

// runLive is one rank's part in a live run.
func runLive(ctx context.Context, co coordinator, work *pml.Comm, c *Config, trace *gate) (Result, error) {
	clock := new(liveClock)
	r := &Rank{live: clock}
	if r.begin(work, c, newTally(c)); r.err != nil {
		return Result{}, r.err
	}
	start, err := co.agreeOnStart()
	if err != nil {
		return Result{}, fmt.Errorf("start the run: %w", err)
	}
	running, cancel := context.WithDeadline(ctx, start.Add(c.Duration))
	var ticker sync.WaitGroup
	clock.start, clock.over = start, running.Done()
	if r.ID() == 0 && c.Progress != nil {
		ticker.Go(func() { clock.report(c) })
	}

	mine := contribution{Tally: r.tally}
	for clock.now() < c.Duration && running.Err() == nil && r.step(running) {
		mine.LastActive = clock.now()
	}
	mine.Stopped = min(clock.now(), c.Duration)
	cancel()
	ticker.Wait()
	if r.end(mine.Stopped, trace); r.err != nil {
		return Result{}, r.err
	}
	result, err := co.gather(mine)
	if err != nil {
		return Result{}, fmt.Errorf("gather the figures: %w", err)
	}
	return result, nil
}

// A liveClock is the real time since a run began, and 0 until then.
type liveClock struct {
	start time.Time
	over  <-chan struct{}
}

func (c *liveClock) now() time.Duration {
	if c.start.IsZero() {
		return 0
	}
	return max(0, time.Since(c.start))
}

// work lets d pass. Timers may be a millisecond late, so it spins through a
// shorter time, and yields meanwhile to the ranks that share its processor.
func (c *liveClock) work(d time.Duration) {
	if d < time.Millisecond {
		for until := c.now() + d; c.now() < until; {
			runtime.Gosched()
		}
		return
	}
	select {
	case <-time.After(d):
	case <-c.over:
	}
}

func (c *liveClock) report(config *Config) {
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-tick:
			config.Progress(min(1, float64(c.now())/float64(config.Duration)))
		case <-c.over:
			return
		}
	}
}
