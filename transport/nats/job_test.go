package nats_test

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/nats"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// shrink divides the heaviest loads.
var shrink = 1

// patient returns a context that ends only if the test has hung.
func patient(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	tb.Cleanup(cancel)
	return ctx
}

// A config is the arguments of one call of Join. Zero leaves an option out.
type config struct {
	url, job, secret              string
	rank, size                    int
	client                        []natsgo.Option
	peerTimeout, reconnectTimeout time.Duration
}

func (c config) join(ctx context.Context) (*nats.Transport, error) {
	options := []nats.Option{nats.WithJob(c.job), nats.WithClient(c.client...)}
	if c.peerTimeout != 0 {
		options = append(options, nats.WithPeerTimeout(c.peerTimeout))
	}
	if c.reconnectTimeout != 0 {
		options = append(options, nats.WithReconnectTimeout(c.reconnectTimeout))
	}
	return nats.Join(ctx, c.url, c.rank, c.size, c.secret, options...)
}

// configs describes a job with a fresh secret. Each function may change each rank's.
func configs(url string, size int, change ...func(*config)) []config {
	all, secret := make([]config, size), rand.Text()
	for rank := range all {
		all[rank] = config{url: url, job: "test", secret: secret, rank: rank, size: size}
		for _, f := range change {
			f(&all[rank])
		}
	}
	return all
}

// tryJoin joins once for each configuration, all at the same time.
func tryJoin(ctx context.Context, tb testing.TB, all []config) ([]*nats.Transport, []error) {
	transports, errs := make([]*nats.Transport, len(all)), make([]error, len(all))
	var wg sync.WaitGroup
	for i, c := range all {
		wg.Go(func() { transports[i], errs[i] = c.join(ctx) })
	}
	wg.Wait()
	tb.Cleanup(func() {
		for _, t := range transports {
			if t != nil {
				wg.Go(func() { _ = t.Close() }) // tests that care have closed it already
			}
		}
		wg.Wait()
	})
	return transports, errs
}

func join(tb testing.TB, all []config) []*nats.Transport {
	tb.Helper()
	transports, errs := tryJoin(patient(tb), tb, all)
	require.NoError(tb, errors.Join(errs...))
	return transports
}

// comms puts a rank on each transport.
func comms(tb testing.TB, transports []*nats.Transport, options ...pml.Option) []*pml.Comm {
	tb.Helper()
	all := make([]*pml.Comm, len(transports))
	for i, t := range transports {
		ep, err := pml.New(t, options...)
		require.NoError(tb, err)
		all[i] = ep.Comm()
	}
	return all
}

// exchange checks that text gets from one rank to another, as the next message.
func exchange(t *testing.T, from, to *pml.Comm, text string) {
	t.Helper()
	ctx := patient(t)
	require.NoError(t, from.Send(ctx, to.Rank(), 0, []byte(text)))
	got, _, err := pml.RecvNew[byte](ctx, to, from.Rank(), pml.AnyTag)
	require.NoError(t, err)
	require.Equal(t, text, string(got))
}

func TestEveryPairTalks(t *testing.T) {
	transports := join(t, configs(natstest.URLs(natstest.Cluster(t, 3)...), 5))
	ranks := comms(t, transports)
	for _, from := range ranks {
		for _, to := range ranks {
			exchange(t, from, to, rand.Text())
		}
	}
	for _, transport := range transports {
		require.NoError(t, transport.Close())
	}
}
