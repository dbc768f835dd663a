package fairness_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

// A job is ranks in one process, of which rank 0 receives and the others send.
// Its calls must all succeed. In a synctest bubble, one that would hang fails.
type job struct {
	t          tester
	ctx        context.Context
	world      *pml.World
	root       *pml.Comm
	out, in    []byte
	persistent map[int]*pml.Request // by tag
}

// largest is the size of the largest message, which is too large to be eager.
const largest = 20_000

// newJob uses the default policy if policy is nil.
func newJob(t tester, senders int, policy match.Policy) *job {
	var options []pml.Option
	if policy != nil {
		options = append(options, pml.WithPolicy(policy))
	}
	world, err := pml.NewLocal(1+senders, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, world.Close()) })
	return &job{
		t: t, ctx: t.Context(), world: world, root: world.Comm(0),
		out: make([]byte, largest), in: make([]byte, largest), persistent: map[int]*pml.Request{},
	}
}

func (j *job) must(st pml.Status, err error) pml.Status {
	if err != nil {
		require.NoError(j.t, err)
	}
	return st
}

func (j *job) sendSized(source, tag, size int) {
	_, err := j.world.Comm(source).Isend(0, tag, j.out[:size])
	j.must(pml.Status{}, err)
}

// send has each of the sources send a small message, in the order given.
func (j *job) send(tag int, sources ...int) {
	for _, source := range sources {
		j.sendSized(source, tag, 8)
	}
}

func (j *job) recv(source, tag int) pml.Status { return j.must(j.root.Recv(j.ctx, source, tag, j.in)) }

// probe returns the source that a wildcard probe reports.
func (j *job) probe(tag int) int {
	st, found, err := j.root.Iprobe(pml.AnySource, tag)
	require.NoError(j.t, err)
	require.True(j.t, found)
	return st.Source
}

// blockProbe starts a wildcard probe, and returns once it has finished or is
// asleep. The function waits for its answer. It needs a synctest bubble.
func (j *job) blockProbe(tag int) (answer func() pml.Status) {
	var st pml.Status
	done := make(chan error, 1)
	go func() {
		var err error
		st, err = j.root.Probe(j.ctx, pml.AnySource, tag)
		done <- err
	}()
	synctest.Wait()
	return func() pml.Status {
		err := <-done
		return j.must(st, err)
	}
}

func (j *job) figures() match.Figures { return j.root.Endpoint().Snapshot().Comms[0].Figures }

// A mode is a way to receive one message from any source.
type mode struct {
	name string
	try  func(j *job, tag int) (pml.Status, error)
}

func (m mode) receive(j *job, tag int) pml.Status { return j.must(m.try(j, tag)) }

// order returns the sources of the next n messages.
func (m mode) order(j *job, tag, n int) (sources []int) {
	for range n {
		sources = append(sources, m.receive(j, tag).Source)
	}
	return sources
}

// Each of the modes has one wildcard operation.
var modes = []mode{
	{"Recv", func(j *job, tag int) (pml.Status, error) { return j.root.Recv(j.ctx, pml.AnySource, tag, j.in) }},
	{"Irecv", func(j *job, tag int) (pml.Status, error) {
		request, err := j.root.Irecv(pml.AnySource, tag, j.in)
		if err != nil {
			return pml.Status{}, err
		}
		return request.Wait(j.ctx)
	}},
	{"persistent", func(j *job, tag int) (st pml.Status, err error) {
		if j.persistent[tag] == nil {
			j.persistent[tag], err = j.root.RecvInit(pml.AnySource, tag, j.in)
			require.NoError(j.t, err)
		}
		if err := j.persistent[tag].Start(); err != nil {
			return st, err
		}
		return j.persistent[tag].Wait(j.ctx)
	}},
	{"Iprobe", func(j *job, tag int) (pml.Status, error) {
		st, _, err := j.root.Iprobe(pml.AnySource, tag)
		if err != nil {
			return st, err
		}
		require.NotEqual(j.t, pml.AnySource, st.Source, "the probe found nothing")
		return j.root.Recv(j.ctx, st.Source, st.Tag, j.in)
	}},
	{"Probe", func(j *job, tag int) (pml.Status, error) {
		st, err := j.root.Probe(j.ctx, pml.AnySource, tag)
		if err != nil {
			return st, err
		}
		return j.root.Recv(j.ctx, st.Source, st.Tag, j.in)
	}},
	{"Mprobe", func(j *job, tag int) (pml.Status, error) {
		message, err := j.root.Mprobe(j.ctx, pml.AnySource, tag)
		if err != nil {
			return pml.Status{}, err
		}
		return message.Recv(j.ctx, j.in)
	}},
	{"Improbe", func(j *job, tag int) (pml.Status, error) {
		message, found, err := j.root.Improbe(pml.AnySource, tag)
		if err != nil {
			return pml.Status{}, err
		}
		require.True(j.t, found)
		return message.Recv(j.ctx, j.in)
	}},
}

// inEachMode runs test for each of the modes, on a fresh job in a bubble.
func inEachMode(t *testing.T, senders int, policy match.Policy, test func(t *testing.T, j *job, m mode)) {
	for _, m := range modes {
		name := m.name
		if named, ok := policy.(interface{ String() string }); ok {
			name = named.String() + "/" + name
		}
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newJob(t, senders, policy), m) })
		})
	}
}
