package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fairmatch/fairmatch/internal/awake"
	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/bootstrap/pmi"
	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/internal/settings"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/nats"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

const defaultJoinTimeout = time.Minute

var errNilJob = errors.New("the job is nil: check the error of Join")

// A Job is this process's part in a job. It is safe for goroutines.
type Job struct {
	comm  *pml.Comm
	close func() error
}

// Join makes this process one rank of its job, and returns once every rank has
// called it. A process that was started alone is a job of one, and opens no
// socket.
//
// It waits until ctx ends or FAIRMATCH_JOIN_TIMEOUT has passed, or for a minute
// if neither sets a limit. The error then names the ranks that did not turn up,
// which can take two more seconds to learn. Once Join has returned, ctx has no
// effect. Time spent stopped, as by Ctrl-Z, counts only against ctx.
//
// Under mpiexec and srun a rank can join only once, and cannot also use MPI.
func Join(ctx context.Context, options ...Option) (*Job, error) {
	return join(ctx, os.Getenv, options)
}

// Comm returns the world communicator, which has every rank of the job.
func (j *Job) Comm() *pml.Comm {
	if j == nil {
		panic(errNilJob)
	}
	return j.comm
}

// Close takes this rank out of the job, as [pml.Endpoint.Close] does. It is not
// collective. Call it before the process exits: otherwise its last messages may
// be lost, and its peers see a failure.
func (j *Job) Close() error {
	if j == nil {
		return errNilJob
	}
	return j.close()
}

// A joiner is one call of Join.
type joiner struct {
	config
	jobenv.Env
	credentials natsCredentials

	identity string // what all ranks of the job know, other jobs do not have, and owes nothing to the secret

	presence *exchange.Presence // under fairmatch run
	// closed, if not nil, tells a PMI launcher that Close has been called.
	closed func()
}

func join(ctx context.Context, getenv func(string) string, options []Option) (*Job, error) {
	env, err := jobenv.Read(getenv, pmi.Inherited)
	if err != nil {
		return nil, fmt.Errorf("join the job: %w", err)
	}
	j := &joiner{Env: env, credentials: getenv}
	if err := settings.Apply(&j.config, options); err != nil {
		return nil, fmt.Errorf("join the job: %w", err)
	}
	if _, limited := ctx.Deadline(); !limited || env.JoinTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = awake.WithTimeout(ctx, cmp.Or(env.JoinTimeout, defaultJoinTimeout))
		ctx = timeLimit{ctx}
		defer cancel()
	}
	job, err := j.join(ctx)
	if err != nil {
		if !errors.Is(err, descriptors.ErrExhausted) {
			err = descriptors.Explain(err)
		}
		return nil, fmt.Errorf("join as rank %d of %d: %w", env.Rank, env.Size, err)
	}
	return job, nil
}

// A timeLimit makes a timeout of package awake end as any other does.
type timeLimit struct{ context.Context }

func (t timeLimit) Err() error {
	if errors.Is(context.Cause(t.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return t.Context.Err()
}

func (j *joiner) join(ctx context.Context) (*Job, error) {
	if j.Size == 1 {
		if j.badTimeout != nil {
			return nil, j.badTimeout
		}
		world, err := pml.NewLocal(1, j.pml...)
		if err != nil {
			return nil, err
		}
		return &Job{comm: world.Comm(0), close: world.Close}, nil
	}

	connect := j.connectByVariables
	if j.Launcher.ServesPMI() {
		connect = j.connectByPMI
	}
	t, err := connect(ctx)
	if err != nil {
		j.presence.Abandon()
		return nil, err
	}
	if j.presence != nil {
		t = watch(t, j.presence)
	}
	endpoint, err := pml.New(t, j.pml...)
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	agent := j.startAgent(ctx, endpoint)
	return &Job{comm: endpoint.Comm(), close: func() error {
		defer agent.Close()
		if j.closed != nil {
			defer j.closed()
		}
		return endpoint.Close()
	}}, nil
}

// overTCP listens, and learns where the others do through exchange. Those on this host are
// then reached through shared memory instead.
func (j *joiner) overTCP(secret string, l listening, exchange func(own addressMaker) ([]peerAddress, error)) (pml.Transport, error) {
	t, err := tcp.Listen(j.Rank, j.Size, secret, append(j.tcp, tcp.WithAddress(l.address()))...)
	if err != nil {
		if j.Listen != "" && !descriptors.Exhausted(err) {
			err = fmt.Errorf("with %s=%s: %w", jobenv.Listen, j.Listen, err)
		}
		return nil, err
	}
	m, err := j.openMemory()
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	peers, err := exchange(func(reached string) peerAddress {
		own := newPeerAddress(l, t.Addr(), reached)
		own.Memory = m.addr()
		return own
	})
	if err == nil {
		j.identity, err = fmt.Sprint(peers), checkReach(peers)
	}
	if err == nil {
		err = t.SetPeers(addresses(peers))
	}
	var chosen pml.Transport
	if err == nil {
		chosen, err = m.beside(t, peers)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close(), m.close())
	}
	return chosen, nil
}

func (j *joiner) overNATS(ctx context.Context, secret string) (pml.Transport, error) {
	options := append(j.nats, j.logOutages())
	if j.Job != "" {
		options = append(options, nats.WithJob(j.Job))
	}
	t, err := j.credentials.join(func(more ...nats.Option) (*nats.Transport, error) {
		return nats.Join(ctx, j.NATS, j.Rank, j.Size, secret, append(options, more...)...)
	})
	if err != nil {
		return nil, err
	}
	j.identity = traits.Run(t)
	return t, nil
}
