package tcp_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

const jobSecret = "the secret of the tests' job"

// patience is how long a test waits for what must happen.
const patience = 30 * time.Second

// kinds are the ways in which a connection can be carried.
var kinds = map[string][]tcp.Option{
	"default":  nil,
	"portable": {tcp.Portable()},
	"tls":      {tcp.WithTLS(nil)},
}

func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func listen(tb testing.TB, rank, size int, options ...tcp.Option) *tcp.Transport {
	t, err := tcp.Listen(rank, size, jobSecret, options...)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = t.Close() })
	return t
}

func introduce(tb testing.TB, job ...*tcp.Transport) {
	var addresses []string
	for _, t := range job {
		addresses = append(addresses, t.Addr())
	}
	for _, t := range job {
		require.NoError(tb, t.SetPeers(addresses))
	}
}

// newJob returns transports that know each other and have not started.
func newJob(tb testing.TB, size int, options ...tcp.Option) (job []*tcp.Transport) {
	for rank := range size {
		job = append(job, listen(tb, rank, size, options...))
	}
	introduce(tb, job...)
	return job
}

func open(tb testing.TB, t *tcp.Transport) *pml.Comm {
	ep, err := pml.New(t)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = ep.Close() })
	return ep.Comm()
}
