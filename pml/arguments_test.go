package pml_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// addressed has every call that takes a rank and a tag.
type addressed map[string]func(rank, tag int) error

func sendCalls(ctx context.Context, c *pml.Comm) addressed {
	return addressed{
		"Send":     func(rank, tag int) error { return c.Send(ctx, rank, tag, nil) },
		"Ssend":    func(rank, tag int) error { return c.Ssend(ctx, rank, tag, nil) },
		"Isend":    func(rank, tag int) error { return errOf(c.Isend(rank, tag, nil)) },
		"Issend":   func(rank, tag int) error { return errOf(c.Issend(rank, tag, nil)) },
		"SendInit": func(rank, tag int) error { return errOf(c.SendInit(rank, tag, nil)) },
		"Sendrecv": func(rank, tag int) error { return errOf(c.Sendrecv(ctx, rank, tag, nil, 0, 0, nil)) },
	}
}

func receiveCalls(ctx context.Context, c *pml.Comm) addressed {
	return addressed{
		"Recv":     func(rank, tag int) error { return errOf(c.Recv(ctx, rank, tag, nil)) },
		"Irecv":    func(rank, tag int) error { return errOf(c.Irecv(rank, tag, nil)) },
		"RecvInit": func(rank, tag int) error { return errOf(c.RecvInit(rank, tag, nil)) },
		"Sendrecv": func(rank, tag int) error { return errOf(c.Sendrecv(ctx, 0, 0, nil, rank, tag, nil)) },
		"Probe":    func(rank, tag int) error { return errOf(c.Probe(ctx, rank, tag)) },
		"Mprobe":   func(rank, tag int) error { return errOf(c.Mprobe(ctx, rank, tag)) },
		"Iprobe":   func(rank, tag int) error { _, _, err := c.Iprobe(rank, tag); return err },
		"Improbe":  func(rank, tag int) error { _, _, err := c.Improbe(rank, tag); return err },
		"RecvNew":  func(rank, tag int) error { _, _, err := pml.RecvNew[int32](ctx, c, rank, tag); return err },
	}
}

// eachCall makes every call that a communicator has, with good arguments.
func eachCall(ctx context.Context, c *pml.Comm, check func(name string, err error)) {
	for _, calls := range []addressed{sendCalls(ctx, c), receiveCalls(ctx, c)} {
		for name, call := range calls {
			check(name, call(0, 0))
			check(name+" with ProcNull", call(pml.ProcNull, 0))
		}
	}
	check("Barrier", c.Barrier(ctx))
	check("Dup", errOf(c.Dup(ctx, nil)))
	check("Split", errOf(c.Split(ctx, 0, 0, nil)))
}

func TestABadRankOrTagIsNamedWithWhatIsAllowed(t *testing.T) {
	c := jobtest.Local(t, 3)[0]
	ranks, tags := []int{3, -3, math.MaxInt, math.MinInt}, []int{-2, math.MinInt}
	if beyond := int64(pml.MaxTag) + 1; beyond <= math.MaxInt {
		ranks, tags = append(ranks, int(2*beyond)), append(tags, int(beyond), int(2*beyond), math.MaxInt)
	}
	check := func(calls addressed, ranks, tags []int, wantRank, wantTag string) {
		for name, call := range calls {
			for _, rank := range ranks {
				assert.ErrorContains(t, call(rank, 0), fmt.Sprintf("bad rank %d: want %s", rank, wantRank), name)
			}
			for _, tag := range tags {
				for _, rank := range []int{1, pml.ProcNull} {
					assert.ErrorContains(t, call(rank, tag), fmt.Sprintf("bad tag %d: want %s", tag, wantTag), name)
				}
			}
		}
	}
	check(receiveCalls(t.Context(), c), ranks, tags, "0 to 2, AnySource or ProcNull", "0 to 2147483647, or AnyTag")
	check(sendCalls(t.Context(), c), append(ranks, pml.AnySource), append(tags, pml.AnyTag), "0 to 2 or ProcNull", "0 to 2147483647")

	s := c.Endpoint().Snapshot()
	assert.Empty(t, s.Comms[0].Unexpected, "half of a bad Sendrecv was sent")
	assert.Empty(t, s.Comms[0].Posted, "half of a bad Sendrecv was posted")
}

func TestARankThatIsNotInTheWorld(t *testing.T) {
	w := must(pml.NewLocal(4))
	defer w.Close()
	require.Equal(t, 4, w.Size())
	for _, rank := range []int{-1, 4} {
		assert.Equal(t, []int{rank, 4}, []int{w.Comm(rank).Rank(), w.Comm(rank).Size()})
		eachCall(t.Context(), w.Comm(rank), func(name string, err error) {
			assert.ErrorContains(t, err, fmt.Sprintf("bad rank %d given to World.Comm: want 0 to 3", rank), name)
		})
	}
}

func TestAnEndedContextStartsNothing(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	require.NoError(t, c.Send(t.Context(), 0, 0, nil))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"Send", "Ssend", "Sendrecv"} {
		err := sendCalls(ctx, c)[name](0, 0)
		assert.ErrorIs(t, err, context.Canceled, name)
		assert.ErrorContains(t, err, "nothing was sent", name)
	}
	for name, call := range map[string]string{"Recv": "recv", "Probe": "probe", "Mprobe": "matched probe", "RecvNew": "recv"} {
		err := receiveCalls(ctx, c)[name](0, 7)
		assert.EqualError(t, err, call+" from rank 0, tag 7: context canceled", name)
		assert.ErrorIs(t, receiveCalls(ctx, c)[name](0, 0), context.Canceled, name)
	}
	assert.Len(t, c.Snapshot().Unexpected, 1)
}

func TestBadOptions(t *testing.T) {
	for want, option := range map[string]pml.Option{
		"nil policy":                        pml.WithPolicy(nil),
		"-1":                                pml.WithPolicy(policies.Weighted(policies.Shares{Quantum: -1})),
		"bad rank 2 to trace: want 0 to 1":  pml.WithTrace(2, io.Discard),
		"bad rank -1 to trace: want 0 to 1": pml.WithTrace(-1, io.Discard),
		"nil writer for rank 1":             pml.WithTrace(1, nil),

		"bad limit EagerBytes 262145: want 1 to 262144":                   pml.WithLimits(pml.Limits{EagerBytes: pml.MaxPayload + 1}),
		"bad limit ReserveBytes -1":                                       pml.WithLimits(pml.Limits{ReserveBytes: -1}),
		"bad limit ReserveEnvelopes -1":                                   pml.WithLimits(pml.Limits{ReserveEnvelopes: -1}),
		"bad limit PoolBytes -1":                                          pml.WithLimits(pml.Limits{PoolBytes: -1}),
		"bad limit PoolEnvelopes -1":                                      pml.WithLimits(pml.Limits{PoolEnvelopes: -1}),
		"bad limit ReserveBytes 2000: EagerBytes 600 needs at least 2048": pml.WithLimits(pml.Limits{EagerBytes: 600, ReserveBytes: 2000}),
	} {
		assert.ErrorContains(t, errOf(pml.NewLocal(2, option)), want)
		transports, _ := ruletest.Delayed(2, 1)
		assert.ErrorContains(t, errOf(pml.New(transports[0], option)), want)
	}
	for _, n := range []int{0, -1} {
		assert.EqualError(t, errOf(pml.NewLocal(n)), fmt.Sprintf("bad number of ranks %d: want 1 to 2147483647", n))
	}
	most := math.MaxInt32
	assert.ErrorContains(t, errOf(pml.NewLocal(most, nil)), "option 0 is nil", "and not the number")
	assert.ErrorContains(t, errOf(pml.NewLocal(most+1, nil)), "bad number of ranks")
}

func TestLimitsLeftAtZeroFitTheOthers(t *testing.T) {
	defaults := pml.Limits{EagerBytes: 16 << 10, ReserveBytes: 64 << 10, ReserveEnvelopes: 256, PoolBytes: 32 << 20, PoolEnvelopes: 131_072}
	for given, eagerAndReserve := range map[pml.Limits][2]int{
		{}:                           {16 << 10, 64 << 10},
		{EagerBytes: 100}:            {100, 64 << 10},
		{EagerBytes: pml.MaxPayload}: {pml.MaxPayload, 1 << 20},
		{ReserveBytes: 5000}:         {2048, 5000},
		{ReserveBytes: 4096}:         {2048, 4096},
		{ReserveBytes: 4095}:         {1024, 4095},
		{ReserveBytes: 1}:            {16, 1},
	} {
		want := defaults
		want.EagerBytes, want.ReserveBytes = eagerAndReserve[0], eagerAndReserve[1]
		assert.Equal(t, want, jobtest.Local(t, 1, pml.WithLimits(given))[0].Endpoint().Limits())
	}
}

func TestEachLimitGoesUpToItsMaximum(t *testing.T) {
	most := pml.Limits{EagerBytes: pml.MaxPayload, ReserveBytes: 1 << 30, ReserveEnvelopes: 1 << 30, PoolBytes: math.MaxInt / 2, PoolEnvelopes: math.MaxInt / 2}
	assert.Equal(t, most, jobtest.Local(t, 1, pml.WithLimits(most))[0].Endpoint().Limits())
	for field := range reflect.TypeFor[pml.Limits]().Fields() {
		over := most
		value := reflect.ValueOf(&over).Elem().FieldByName(field.Name)
		value.SetInt(value.Int() + 1)
		assert.EqualError(t, errOf(pml.NewLocal(1, pml.WithLimits(over))),
			fmt.Sprintf("bad limit %s %d: want 1 to %d, or 0 for the default", field.Name, value.Int(), value.Int()-1))
	}
}

func TestTheHighestRankAndTagAreGood(t *testing.T) {
	c := jobtest.Local(t, 2)[1]
	for _, rank := range []int{1, pml.ProcNull} {
		require.NoError(t, must(c.SendInit(rank, pml.MaxTag, nil)).Start())
		require.NoError(t, c.Send(t.Context(), rank, pml.MaxTag, nil))
		require.Equal(t, rank, must(c.Recv(t.Context(), rank, pml.MaxTag, nil)).Source)
		require.Equal(t, rank, must(must(c.Mprobe(t.Context(), rank, pml.MaxTag)).Recv(t.Context(), nil)).Source)
	}
}

func TestTheMessageOfProcNullIsReceivedAtOnce(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	st, done, err := must(must(c.Mprobe(t.Context(), pml.ProcNull, 0)).Irecv(nil)).Test()
	require.Equal(t, []any{pml.Status{Source: pml.ProcNull, Tag: pml.AnyTag}, true, nil}, []any{st, done, err})
}

type faultyTransport struct {
	pml.Transport
	rank     int
	startErr error
}

func (f faultyTransport) Rank() int                { return f.rank }
func (f faultyTransport) Size() int                { return 2 }
func (f faultyTransport) Start(pml.Receiver) error { return f.startErr }

func TestNewReportsAFaultyTransport(t *testing.T) {
	assert.EqualError(t, errOf(pml.New(nil)), "the transport is nil")
	assert.ErrorContains(t, errOf(pml.New(faultyTransport{rank: 2})), "bad rank 2: want 0 to 1")
	assert.EqualError(t, errOf(pml.New(faultyTransport{rank: -1})), "the transport has bad rank -1: want 0 to 1")
	cause := errors.New("no ports")
	err := errOf(pml.New(faultyTransport{startErr: cause}))
	assert.ErrorIs(t, err, cause)
	assert.EqualError(t, err, "start the transport: no ports")
}
