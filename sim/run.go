package sim

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/pml"
)

// Run runs the workload, and returns its figures. If ctx ends first, they are
// those of the run so far, with Result.Interrupted set and no error.
//
// An error is [Config.Resolve]'s, a rank's bad argument, a policy's illegal
// choice, or a failure to write the trace. Runs may be made concurrently.
func Run(ctx context.Context, c Config) (Result, error) {
	c, err := c.Resolve()
	if err != nil {
		return Result{}, err
	}
	options := []pml.Option{pml.WithPolicy(c.Policy)}
	var trace *gate
	if c.Trace != nil {
		trace = &gate{w: c.Trace}
		options = append(options, pml.WithTrace(c.TraceRank, trace))
	}
	if c.Live {
		return runGoroutines(ctx, &c, options, trace)
	}
	return runVirtual(ctx, &c, options, trace)
}

// A gate passes writes on until it is shut.
type gate struct {
	w    io.Writer
	shut atomic.Bool
}

func (g *gate) Write(b []byte) (int, error) {
	if g.shut.Load() {
		return len(b), nil
	}
	return g.w.Write(b)
}
