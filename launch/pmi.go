package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/fairmatch/fairmatch/internal/awake"
	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/bootstrap/pmi"
	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
	"github.com/fairmatch/fairmatch/pml"
)

// natsMark ends rank 0's half of the secret if rank 0 uses NATS, and tcpMark if not.
const natsMark, tcpMark = "/nats", "/tcp"

func (j *joiner) connectByPMI(ctx context.Context) (_ pml.Transport, err error) {
	conn, err := pmi.Open(j.PMIFD)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil || j.Launcher != jobenv.Gforker {
			_ = conn.Close()
		}
	}()
	launcher, err := pmi.Init(ctx, conn, j.Rank, j.Size)
	if err != nil {
		return nil, err
	}
	launcher.NoNames = j.Launcher == jobenv.Gforker

	t, err := j.meetByPMI(ctx, launcher)
	if err != nil {
		return nil, err
	}
	if err := j.arrangeFinalize(ctx, launcher, conn); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (j *joiner) meetByPMI(ctx context.Context, launcher *pmi.Client) (pml.Transport, error) {
	own, other := tcpMark, natsMark
	if j.NATS != "" {
		own, other = other, own
	}
	// The launcher carries the fresh half, which keeps jobs apart, and never
	// sees the user's.
	fresh, err := launcher.Broadcast(ctx, []byte(secret.New()+own))
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(string(fresh), other) {
		return nil, j.mixedTransports(0)
	}
	jobSecret := string(fresh) + j.Secret

	if j.NATS != "" {
		return j.overNATS(ctx, jobSecret)
	}
	l, err := parseListen(j.Listen)
	if err != nil {
		return nil, err
	}
	return j.overTCP(jobSecret, l, func(own addressMaker) ([]peerAddress, error) {
		peers, err := gatherAddresses(ctx, launcher, own(""))
		if err == nil && checkReach(peers) != nil {
			// Every rank is about to fail alike. Hydra may lose all that they print, if it has to
			// end those that are still talking to it.
			err = launcher.Finalize(ctx)
		}
		return peers, err
	})
}

// arrangeFinalize chooses when to finalize. Both kinds of mpiexec end the job if a
// rank exits before that, whatever its status, and not reliably if it fails afterwards.
func (j *joiner) arrangeFinalize(ctx context.Context, launcher *pmi.Client, conn pmi.Conn) error {
	switch j.Launcher {
	case jobenv.Hydra:
		if panicked, ok := pmi.FinalizeAtExit(j.PMIFD); ok {
			j.closed = func() {
				if panicking() {
					panicked()
				}
			}
			return nil
		}
	case jobenv.Gforker:
		// It decides the moment that a process exits, so nothing can speak for one that has.
		j.closed = sync.OnceFunc(func() {
			if !panicking() {
				ctx, cancel := awake.WithTimeout(context.Background(), defaultJoinTimeout)
				defer cancel()
				_ = launcher.Finalize(ctx) // a launcher that has gone has ended the job
			}
			_ = conn.Close()
		})
		return nil
	}
	return launcher.Finalize(ctx)
}

// panicking reports whether the caller was deferred, and runs because of a panic.
// Unlike recover, it leaves the panic as it is.
func panicking() bool {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		if frame, more := frames.Next(); frame.Function == "runtime.gopanic" || !more {
			return frame.Function == "runtime.gopanic"
		}
	}
}

func gatherAddresses(ctx context.Context, launcher *pmi.Client, own peerAddress) ([]peerAddress, error) {
	value, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	values, err := launcher.Gather(ctx, value)
	if err != nil {
		return nil, err
	}
	peers := make([]peerAddress, len(values))
	for rank, value := range values {
		if err := json.Unmarshal(value, &peers[rank]); err != nil {
			return nil, fmt.Errorf("read the address of rank %d: %w", rank, err)
		}
	}
	return peers, nil
}
