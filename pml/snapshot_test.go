package pml_test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

func TestASnapshotAsJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 4, pml.WithLimits(pml.Limits{ReserveEnvelopes: 2, PoolEnvelopes: 1}))
		split := createAll(t, c, func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(c.Rank()%2, -c.Rank(), nil) })
		must(c[1].Isend(0, 5, make([]byte, 8)))
		must(c[2].Isend(0, 5, make([]byte, 100)))
		must(c[1].Isend(0, 6, make([]byte, large)))
		must(c[0].Recv(t.Context(), pml.AnySource, 5, make([]byte, 8)))
		must(split[0].Irecv(pml.AnySource, pml.AnyTag, make([]byte, 32)))
		go func() { _, _ = c[0].Probe(t.Context(), 2, 9) }()
		for range 5 {
			must(c[0].Issend(1, 0, nil))
		}
		require.NoError(t, c[3].Endpoint().Close())
		synctest.Wait()

		s := c[0].Endpoint().Snapshot()
		text := must(json.Marshal(s))
		require.JSONEq(t, `{
			"rank": 0, "envelopes": 2, "bytes": 128, "discarded": 0,
			"limits": {"eager_bytes": 16384, "reserve_bytes": 65536, "reserve_envelopes": 2, "pool_bytes": 33554432, "pool_envelopes": 1},
			"comms": [{
				"comm": 0, "rank": 0, "size": 4, "id": "world", "collectives": 1,
				"unexpected": [{"source": 2, "tag": 5, "size": 100}, {"source": 1, "tag": 6, "size": 20000}],
				"posted": [], "probes": [{"source": 2, "tag": 9, "size": 0}],
				"max_bypass": 1, "max_wait": 1, "max_depth": 3,
				"sources": [
					{"source": 1, "served": 1, "passed_over": 0, "max_bypass": 0, "max_wait": 0},
					{"source": 2, "served": 0, "passed_over": 1, "max_bypass": 1, "max_wait": 1}
				]
			}, {
				"comm": 1, "rank": 1, "size": 2, "id": "0.1.2", "members": [2, 0],
				"unexpected": [], "posted": [{"source": -1, "tag": -1, "size": 32}], "probes": [],
				"max_bypass": 0, "max_wait": 0, "max_depth": 0, "sources": []
			}],
			"peers": [
				{"rank": 1, "envelopes": 1, "bytes": 0, "held": 2, "announced": 3},
				{"rank": 2, "envelopes": 1, "bytes": 128, "held": 0, "announced": 0},
				{"rank": 3, "envelopes": 0, "bytes": 0, "held": 0, "announced": 0, "left": "rank 3 has closed"}
			],
			"operations": [
				{"call": "probe", "stage": "posted", "comm": "world", "peer": 2, "tag": 9, "size": 0, "blocked": true},
				{"call": "synchronous send", "stage": "held", "comm": "world", "peer": 1, "tag": 0, "size": 0},
				{"call": "synchronous send", "stage": "held", "comm": "world", "peer": 1, "tag": 0, "size": 0},
				{"call": "synchronous send", "stage": "announced", "comm": "world", "peer": 1, "tag": 0, "size": 0},
				{"call": "synchronous send", "stage": "announced", "comm": "world", "peer": 1, "tag": 0, "size": 0},
				{"call": "synchronous send", "stage": "announced", "comm": "world", "peer": 1, "tag": 0, "size": 0},
				{"call": "recv", "stage": "posted", "comm": "0.1.2", "peer": -1, "tag": -1, "size": 32}
			]
		}`, string(text))

		var back pml.Snapshot
		require.NoError(t, json.Unmarshal(text, &back))
		require.Equal(t, s, back)
		require.Equal(t, s.Comms[1], split[0].Snapshot())

		require.NoError(t, c[0].Endpoint().Close())
		require.Equal(t, s.Comms[0].Unexpected, c[0].Endpoint().Snapshot().Comms[0].Unexpected)
	})
}

func TestASnapshotShowsWhoStarves(t *testing.T) {
	figures := func(policy match.Policy) []match.SourceFigures {
		c := jobtest.Local(t, 3, pml.WithPolicy(policy))
		startSends(c, 10, 8)
		for range 10 {
			must(c[0].Recv(t.Context(), pml.AnySource, 0, make([]byte, 8)))
		}
		return c[0].Snapshot().Sources
	}
	require.Equal(t, []match.SourceFigures{
		{Source: 1, Served: 10},
		{Source: 2, PassedOver: 10, MaxBypass: 10, MaxWait: 10},
	}, figures(policies.LowestRank()))
	require.Equal(t, []match.SourceFigures{
		{Source: 1, Served: 5, PassedOver: 5, MaxBypass: 1, MaxWait: 1},
		{Source: 2, Served: 5, PassedOver: 5, MaxBypass: 1, MaxWait: 1},
	}, figures(policies.RoundRobin()))
}

func TestASnapshotListsAPeerThatLeftUnheardFrom(t *testing.T) {
	c := jobtest.Local(t, 2)
	require.NoError(t, c[1].Endpoint().Close())
	require.Equal(t, []pml.PeerSnapshot{{Rank: 1, Left: "rank 1 has closed"}}, c[0].Endpoint().Snapshot().Peers)
}

func TestASnapshotListsCommunicatorsOldestFirst(t *testing.T) {
	const dups = 20
	c := jobtest.Local(t, 1)
	for range dups {
		dupAll(t, c)
	}
	comms := c[0].Endpoint().Snapshot().Comms
	require.Len(t, comms, 1+dups)
	for i, comm := range comms {
		require.Equal(t, i, comm.Comm)
	}
}

func TestASnapshotFlushesTheTrace(t *testing.T) {
	var trace strings.Builder
	c := jobtest.Local(t, 1, pml.WithTrace(0, &trace))
	sendFrom(t, c, 0)
	before := trace.Len()
	c[0].Endpoint().Snapshot()
	require.Greater(t, trace.Len(), before)
}

func TestASnapshotAddsUpWhatWaitsAndForHowLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 3)
		freed := dupAll(t, c)
		must(freed[0].Free())
		must(freed[1].Isend(0, 0, nil))
		require.Zero(t, freed[0].Snapshot())

		must(c[0].Irecv(2, 0, nil))
		sendFrom(t, c, 2, 1)
		must(c[0].Recv(t.Context(), 1, 0, nil))
		must(c[1].Isend(0, 0, make([]byte, 32)))
		must(c[2].Isend(0, 0, make([]byte, 64)))
		asleepIn(func() { _, _ = c[0].Recv(t.Context(), 1, 7, nil) })
		c[0].Endpoint().Snapshot()
		time.Sleep(time.Minute)

		s := c[0].Endpoint().Snapshot()
		require.Equal(t, []int{2, 96, 1, 1}, []int{s.Envelopes, s.Bytes, s.Discarded, s.Comms[0].MaxCollectWait})
		require.Equal(t, []pml.CollectionFigures{{Source: 2, Uncollected: 1, MaxCollectWait: 1}}, s.Comms[0].Collection)
		require.Equal(t, []pml.Operation{{Call: "recv", Stage: "posted", Comm: "world", Peer: 1, Tag: 7, Blocked: true, Waited: time.Minute}}, s.Operations)
	})
}
