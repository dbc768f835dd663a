package metrics_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/metrics"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

func scrape(t *testing.T, collector prometheus.Collector) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, f := range families {
		require.Len(t, f.GetMetric(), 1)
		assert.Equal(t, strings.HasSuffix(f.GetName(), "_total"), f.GetMetric()[0].GetCounter() != nil, f.GetName())
		values[strings.TrimPrefix(f.GetName(), "fairmatch_")] = f.GetMetric()[0].GetCounter().GetValue() + f.GetMetric()[0].GetGauge().GetValue()
	}
	return values
}

func TestTheSeriesAreRightAndPassTheLinter(t *testing.T) {
	c := jobtest.Local(t, 64, pml.WithPolicy(policies.LowestRank()))
	var ranks []*pml.Endpoint
	for rank := range c {
		ranks = append(ranks, c[rank].Endpoint())
		for dst := range 2 {
			require.NoError(t, c[rank].Send(t.Context(), dst, rank, make([]byte, 32)))
		}
	}
	for i := range 5 {
		_, err := c[i%2].Recv(t.Context(), pml.AnySource, pml.AnyTag, make([]byte, 32))
		require.NoError(t, err)
	}
	_, err := c[9].Irecv(0, 0, nil)
	require.NoError(t, err)

	collector := metrics.NewCollector(ranks...)
	problems, err := testutil.CollectAndLint(collector)
	require.NoError(t, err)
	assert.Empty(t, problems)

	assert.Equal(t, map[string]float64{
		"messages_sent_total": 128, "messages_received_total": 5, "peers_lost_total": 0, "unexpected_messages": 123,
		"unexpected_bytes": 123 * 32, "posted_receives": 1, "held_sends": 0, "blocked_goroutines": 0, "max_bypass": 3,
	}, scrape(t, collector))
}

func TestTheSeriesOfARankInTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world, err := pml.NewLocal(3, pml.WithLimits(pml.Limits{ReserveEnvelopes: 2, PoolEnvelopes: 1}))
		require.NoError(t, err)
		defer world.Close()
		c := world.Comm(0)
		ranks := []*pml.Endpoint{c.Endpoint()}
		collector := metrics.NewCollector(ranks...)
		ranks[0] = nil // the collector has its own list

		require.NoError(t, errors.Join(c.Send(t.Context(), 2, 0, nil), world.Crash(2)))
		for range 8 {
			_, err = c.Isend(1, 0, nil)
			require.NoError(t, err)
		}
		for range 2 {
			go func() { _, _ = c.Probe(t.Context(), 1, 0) }()
		}
		synctest.Wait()
		assert.Equal(t, map[string]float64{
			"messages_sent_total": 4, "messages_received_total": 0, "peers_lost_total": 1, "unexpected_messages": 0,
			"unexpected_bytes": 0, "posted_receives": 0, "held_sends": 5, "blocked_goroutines": 2, "max_bypass": 0,
		}, scrape(t, collector))
	})
}

func TestANilEndpointIsRefusedBeforeAnyScrape(t *testing.T) {
	assert.PanicsWithValue(t, "metrics: an endpoint is nil", func() { metrics.NewCollector(nil) })
}
