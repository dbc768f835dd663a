// Package launch joins a job of processes, under whichever launcher started it.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/fairmatch/fairmatch/internal/jobenv"
	"github.com/fairmatch/fairmatch/pml"
)

// A Job is this process's part in a job. It is safe for goroutines.
type Job struct {
	comm  *pml.Comm
	close func() error
}

// Join makes this process one rank of its job. A process that was started
// alone is a job of one.
func Join(_ context.Context, options ...Option) (*Job, error) {
	var c config
	for _, option := range options {
		option(&c)
	}
	env, err := jobenv.Read(os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("join the job: %w", err)
	}
	if env.Size > 1 {
		return nil, fmt.Errorf("join a job of %d: %w", env.Size, errors.ErrUnsupported)
	}
	world, err := pml.NewLocal(1, c.pml...)
	if err != nil {
		return nil, fmt.Errorf("join the job: %w", err)
	}
	return &Job{comm: world.Comm(0), close: world.Close}, nil
}

// Comm returns the world communicator, which has every rank of the job.
func (j *Job) Comm() *pml.Comm { return j.comm }

// Close takes this rank out of the job, as [pml.Endpoint.Close] does.
func (j *Job) Close() error { return j.close() }
