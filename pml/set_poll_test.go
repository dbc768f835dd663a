package pml_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// A pollingRank is rank 1 of a stepped pair. A poll brings it what rank 0 has sent.
type pollingRank struct {
	*steppedRank
	comm, peer   *pml.Comm
	polls, rests atomic.Int32
}

func (r *pollingRank) Poll() { r.polls.Add(1); r.net.flush(0, 1) }
func (r *pollingRank) Rest() { r.rests.Add(1) }

func newPollingRank(t *testing.T, options ...pml.Option) *pollingRank {
	net := &steppedNetwork{queues: map[[2]int][]packet{}}
	net.ranks = []*steppedRank{{net: net}, {net: net, rank: 1}}
	r := &pollingRank{steppedRank: net.ranks[1]}
	comms := jobOn(t, []pml.Transport{net.ranks[0], r}, options...)
	r.peer, r.comm = comms[0], comms[1]
	return r
}

func TestASetPollsAndRestsEachTransportOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, unpolled := newPollingRank(t), newPollingRank(t), jobtest.Local(t, 2)
		dup, _, _ := a.comm.Idup(nil)
		_, _, _ = a.peer.Idup(nil)
		a.net.run(a.net.step)
		set := new(pml.RequestSet)
		for _, c := range []*pml.Comm{unpolled[0], a.comm, dup, b.comm, jobtest.Local(t, 1)[0]} {
			set.Add(must(c.Irecv(0, 0, nil)))
		}
		counts := func() []int32 { return []int32{a.polls.Swap(0), a.rests.Swap(0), b.polls.Swap(0), b.rests.Swap(0)} }
		counts()

		assert.Empty(t, drainSet(t, set))
		assert.Equal(t, []int32{1, 0, 1, 0}, counts())
		set.Ready()
		assert.Equal(t, []int32{0, 1, 0, 1}, counts())

		_, _, err := set.Wait(briefly(t))
		require.Error(t, err)
		assert.Positive(t, b.polls.Swap(0), "a wait spins on the last")
		assert.Equal(t, []int32{0, 1, 0, 1}, counts())

		sendFrom(t, unpolled, 0)
		set.Ready()
		_, _, done, _ := set.Test()
		assert.True(t, done)
		assert.Equal(t, []int32{0, 0, 0, 0}, counts(), "there was a result already")
	})
}

func TestOnlyATestThatFindsNothingCountsAsPolling(t *testing.T) {
	r := newPollingRank(t)
	set := pml.NewRequestSet(must(r.comm.Irecv(0, 0, nil)))
	assert.Empty(t, drainSet(t, set))
	assert.True(t, viewAt(r.comm).Polling)
	must(r.peer.Isend(1, 0, nil))
	assert.Equal(t, []int{0}, drainSet(t, set))
	assert.False(t, viewAt(r.comm).Polling)
}

func TestASetPollsBeforeItsPolicyChooses(t *testing.T) {
	r := newPollingRank(t, pml.WithPolicy(policies.LowestRank()))
	pool, _ := newPool(t, r.comm, 2, 0)
	set := pml.NewRequestSet(pool...)
	must(r.comm.Isend(1, 0, nil))
	must(r.peer.Isend(1, 0, nil))
	assert.Equal(t, []int{1, 0}, drainSet(t, set))
}

func TestAReceivePollsBeforeItsPolicyChooses(t *testing.T) {
	r := newPollingRank(t, pml.WithPolicy(policies.LowestRank()))
	must(r.comm.Isend(1, 0, nil))
	must(r.peer.Isend(1, 0, nil))
	assert.Zero(t, must(r.comm.Recv(t.Context(), pml.AnySource, 0, nil)).Source)
}
