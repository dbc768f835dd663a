//go:build unix

package launch_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/rma"
)

const payload = "confidential"

func init() { programs["hang"] = hang }

// hang joins, prints its rank's process ID, and runs the program that args[0] names, which never ends.
func hang(ctx context.Context, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour) // which leaves a deadlock one
	defer cancel()
	job, err := launch.Join(ctx, launch.WithLogger(slog.Default()),
		launch.WithPML(pml.WithPolicy(policies.LowestRank()), pml.WithLimits(pml.Limits{PoolEnvelopes: 1000})))
	if err != nil {
		return err
	}
	defer job.Close()
	fmt.Println("pid", job.Comm().Rank(), os.Getpid())
	return hangs[args[0]](ctx, job.Comm())
}

func recv(ctx context.Context, c *pml.Comm, source, tag int) error {
	_, err := c.Recv(ctx, source, tag, make([]byte, len(payload)))
	return err
}

func compute() error {
	time.Sleep(time.Hour)
	return nil
}

// crossInARun has ranks 0 and 1 wait for each other, and rank 2 do the work, if there is any.
func crossInARun(ctx context.Context, c *pml.Comm, work func() error) error {
	return active.Run(ctx, c, func(ctx context.Context) error {
		if c.Rank() < 2 {
			return recv(ctx, c, 1-c.Rank(), 0)
		} else if c.Rank() == 2 && work != nil {
			return work()
		}
		return nil
	})
}

var hangs = map[string]func(ctx context.Context, c *pml.Comm) error{
	"two communicators": func(ctx context.Context, c *pml.Comm) error {
		reversed, err := c.Split(ctx, 0, -c.Rank(), nil)
		if err != nil {
			return err
		}
		if reversed.SetName("<b>halo\x1b[2J"); c.Rank() == 1 {
			return recv(ctx, reversed, c.Size()-1-2, 8)
		}
		return recv(ctx, c, 1, 7)
	},
	"large sends": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank() >= 2 {
			return compute()
		}
		return c.Send(ctx, 1-c.Rank(), 3, make([]byte, 1<<20))
	},
	"skipped barrier": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank() == 2 {
			return compute()
		}
		return c.Barrier(ctx)
	},
	"wrong tag": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank() == 0 {
			return recv(ctx, c, 1, 7)
		}
		return errors.Join(c.Send(ctx, 0, 7+c.Rank(), []byte(payload)), compute())
	},
	"flood": func(ctx context.Context, c *pml.Comm) (err error) {
		for err == nil && c.Rank() == 3 {
			err = c.Send(ctx, 0, 0, []byte(payload))
		}
		return errors.Join(err, compute())
	},
	"starvation": func(ctx context.Context, c *pml.Comm) (err error) {
		for ; err == nil && c.Rank() == 0; time.Sleep(time.Millisecond) {
			err = recv(ctx, c, pml.AnySource, 0)
		}
		for err == nil && c.Rank() == 1 {
			err = c.Send(ctx, 0, 0, nil)
		}
		for err == nil && c.Rank() == 3 {
			err = c.Ssend(ctx, 0, 0, nil)
		}
		return errors.Join(err, compute())
	},
	"chain": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank() == c.Size()-1 {
			return compute()
		}
		return recv(ctx, c, c.Rank()+1, 0)
	},
	// The last rank could send to either of the first two.
	"wildcard": func(ctx context.Context, c *pml.Comm) error {
		switch c.Rank() {
		case 0:
			return recv(ctx, c, pml.AnySource, 0)
		case c.Size() - 1:
			return compute()
		}
		return recv(ctx, c, 0, 0)
	},
	"second goroutine": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank()%2 == 0 {
			go func() { _ = errors.Join(compute(), c.Send(ctx, c.Rank()^1, 0, nil)) }()
		}
		return recv(ctx, c, c.Rank()^1, 0)
	},
	"all goroutines": func(ctx context.Context, c *pml.Comm) error {
		var both sync.WaitGroup
		both.Go(func() { _ = recv(ctx, c, pml.AnySource, 0) })
		both.Go(func() { _, _ = c.Probe(ctx, c.Rank()^1, 1) })
		both.Wait()
		return nil
	},
	"deadline": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank()%2 == 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Hour)
			defer cancel()
		}
		return recv(ctx, c, c.Rank()^1, 0)
	},
	// Ranks 0 and 2 wait for each other, and rank 2 also for the two others, which do too.
	"two deadlocks": func(ctx context.Context, c *pml.Comm) error {
		if c.Rank() == 2 {
			return c.Barrier(ctx)
		}
		return recv(ctx, c, c.Rank()^2, 0)
	},
	"sendrecv": func(ctx context.Context, c *pml.Comm) error {
		_, err := c.Sendrecv(ctx, c.Rank()^1, 1, make([]byte, 1<<20), c.Rank()^1, 2, nil)
		return err
	},
	"request set": func(ctx context.Context, c *pml.Comm) error {
		var requests []*pml.Request
		for step := 1; step < c.Size(); step++ {
			r, err := c.Irecv(c.Rank()^step, 2, nil)
			if err != nil {
				return err
			}
			requests = append(requests, r)
		}
		_, _, err := pml.NewRequestSet(requests...).Wait(ctx)
		return err
	},
	"skipped shrink": func(ctx context.Context, c *pml.Comm) error {
		switch err := c.Barrier(ctx); {
		case err != nil || c.Rank() == 3:
			return err
		case c.Rank() == 2:
			select {}
		}
		_, err := c.Shrink(ctx)
		return err
	},
	"skipped fence": func(ctx context.Context, c *pml.Comm) error {
		w, err := rma.New(ctx, c, make([]int, 1))
		if err != nil || c.Rank() == 2 {
			return errors.Join(err, compute())
		}
		return w.Fence(ctx)
	},
	"active":  func(ctx context.Context, c *pml.Comm) error { return crossInARun(ctx, c, nil) },
	"handler": func(ctx context.Context, c *pml.Comm) error { return crossInARun(ctx, c, compute) },
	"polling": func(_ context.Context, c *pml.Comm) error {
		request, err := c.Irecv(c.Rank()^1, 4, nil)
		for ; err == nil; time.Sleep(time.Millisecond) {
			if c.Rank() == 0 {
				_, _, err = c.Iprobe(1, 5)
			} else {
				_, _, err = request.Test()
			}
		}
		return err
	},
}
