package probe_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/probe"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type mailbox = probe.Mailbox[int]

func deliver(t *testing.T, b *mailbox, source, tag, value int) {
	t.Helper()
	require.NoError(t, b.Deliver(match.Envelope{Source: source, Tag: tag}, value))
}

// A call is any of the four ways to ask, in the form of the blocking ones.
type call func(ctx context.Context, source, tag int) (probe.Message[int], error)

func calls(b *mailbox) map[string]call {
	atOnce := func(f func(source, tag int) (probe.Message[int], bool, error)) call {
		return func(_ context.Context, source, tag int) (probe.Message[int], error) {
			m, _, err := f(source, tag)
			return m, err
		}
	}
	return map[string]call{"Probe": b.Probe, "Mprobe": b.Mprobe, "Iprobe": atOnce(b.Iprobe), "Improbe": atOnce(b.Improbe)}
}

type answer struct {
	value int
	err   error
}

// block makes a call on a goroutine, and returns once that has blocked or ended.
func block(ctx context.Context, f call, source, tag int) <-chan answer {
	answered := make(chan answer, 1)
	go func() {
		m, err := f(ctx, source, tag)
		answered <- answer{m.Value, err}
	}()
	synctest.Wait()
	return answered
}

func TestANilPolicyIsNamed(t *testing.T) {
	assert.PanicsWithValue(t, "the policy is nil: give one, such as policies.RoundRobin()", func() { probe.New[int](nil) })
}

func TestAProbeLeavesWhatAMatchedProbeTakes(t *testing.T) {
	b := probe.New[int](policies.RoundRobin())
	want := probe.Message[int]{Envelope: match.Envelope{Source: 3, Tag: 5, Size: 100}, Value: 42}
	for name, ask := range calls(b) {
		require.NoError(t, b.Deliver(want.Envelope, want.Value))
		m, err := ask(t.Context(), probe.AnySource, probe.AnyTag)
		require.NoError(t, err)
		require.Equal(t, want, m)
		left := name == "Probe" || name == "Iprobe"
		require.Equal(t, left, b.Len() == 1, name)
		_, found, err := b.Improbe(3, 5)
		require.NoError(t, err)
		require.Equal(t, left, found, name)
	}
}

func TestSourcesTakeTurnsAndKeepTheirOrder(t *testing.T) {
	b := probe.New[int](policies.RoundRobin())
	for value := range 6 {
		deliver(t, b, value/3, value%2, value)
	}
	for _, want := range []int{0, 3, 1, 4, 2, 5} {
		probed, err := b.Probe(t.Context(), probe.AnySource, probe.AnyTag)
		require.NoError(t, err)
		require.Equal(t, want, probed.Value)
		taken, err := b.Mprobe(t.Context(), probed.Source, probed.Tag)
		require.NoError(t, err)
		require.Equal(t, probed, taken)
	}
	figures := b.Figures()
	require.Equal(t, 1, figures.MaxBypass)
	require.Equal(t, []int{3, 3}, []int{figures.Sources[0].Served, figures.Sources[1].Served})
}

func TestBlockedMatchedProbesAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := probe.New[int](policies.RoundRobin())
		ctx, cancel := context.WithCancel(t.Context())
		otherTag, givesUp := block(t.Context(), b.Mprobe, 1, 6), block(ctx, b.Mprobe, 1, 5)
		var answers []<-chan answer
		for i := range 300 { // more than the mailbox keeps for reuse
			answers = append(answers, block(t.Context(), b.Mprobe, []int{1, probe.AnySource}[i%2], []int{5, 5, probe.AnyTag}[i%3]))
		}
		cancel()
		require.ErrorIs(t, (<-givesUp).err, context.Canceled)
		for value, answered := range answers {
			deliver(t, b, 1, 5, value)
			require.Equal(t, answer{value: value}, <-answered)
		}
		deliver(t, b, 1, 6, -1)
		require.Equal(t, answer{value: -1}, <-otherTag)
		require.Zero(t, b.Len())
	})
}

func TestBlockedProbesAllSeeAMessageThatNobodyTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := probe.New[int](policies.RoundRobin())
		directed, wild := block(t.Context(), b.Probe, 1, 5), block(t.Context(), b.Probe, probe.AnySource, 5)
		taker := block(t.Context(), b.Mprobe, 1, probe.AnyTag)
		deliver(t, b, 1, 5, 1)
		deliver(t, b, 1, 6, 2)
		deliver(t, b, 1, 5, 3)
		require.Equal(t, []answer{{value: 1}, {value: 3}, {value: 3}}, []answer{<-taker, <-directed, <-wild})

		// What the wildcard reported stays its answer, though a lower source comes.
		deliver(t, b, 0, 5, 4)
		require.Equal(t, answer{value: 3}, <-block(t.Context(), b.Mprobe, probe.AnySource, 5))
	})
}

func TestATimeoutSaysWhatWasWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := probe.New[int](policies.RoundRobin())
		deliver(t, b, 3, 8, 0)
		deliver(t, b, 3, 8, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		probed, taken := block(ctx, b.Probe, probe.AnySource, 7), block(ctx, b.Mprobe, 3, 7)
		require.EqualError(t, (<-probed).err, "probe from any source, tag 7: context deadline exceeded (2 messages waiting, none with that tag)")
		require.EqualError(t, (<-taken).err, "matched probe from rank 3, tag 7: context deadline exceeded (rank 3 has 2 messages waiting, all with tag 8)")

		_, err := b.Mprobe(ctx, 3, 8)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.EqualError(t, err, "matched probe from rank 3, tag 8: context deadline exceeded")
		deliver(t, b, 3, 7, 2)
		require.Equal(t, 3, b.Len(), "a call that failed has taken something")
	})
}

func TestCloseWakesEveryoneAndKeepsWhatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := probe.New[int](policies.RoundRobin())
		deliver(t, b, 1, 5, 42)
		probed, taken := block(t.Context(), b.Probe, 1, 6), block(t.Context(), b.Mprobe, 2, probe.AnyTag)
		b.Close()
		b.Close()
		require.ErrorIs(t, (<-probed).err, probe.ErrClosed)
		require.ErrorIs(t, (<-taken).err, probe.ErrClosed)
		require.ErrorIs(t, b.Deliver(match.Envelope{Source: 1, Tag: 5}, 43), probe.ErrClosed)
		require.Equal(t, answer{value: 42}, <-block(t.Context(), b.Mprobe, 1, 5))
		for name, ask := range calls(b) {
			assert.ErrorIs(t, (<-block(t.Context(), ask, 1, 5)).err, probe.ErrClosed, name)
		}
	})
}

func TestABadSourceTagOrSizeIsNamed(t *testing.T) {
	b := probe.New[int](policies.RoundRobin())
	for want, env := range map[string]match.Envelope{"bad source -1": {Source: -1}, "bad tag -1": {Tag: -1}, "bad size -1": {Size: -1}} {
		assert.ErrorContains(t, b.Deliver(env, 0), want)
	}
	require.Zero(t, b.Len())
	for name, ask := range calls(b) {
		_, err := ask(t.Context(), -2, 0)
		assert.ErrorContains(t, err, "bad source -2: want 0 to 2147483647, or AnySource", name)
		_, err = ask(t.Context(), 0, math.MinInt32)
		assert.ErrorContains(t, err, "bad tag -2147483648: want 0 to 2147483647, or AnyTag", name)
	}
}

func TestATakenValueIsNotKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type value = [1 << 10]byte
		b := probe.New[*value](policies.RoundRobin())
		take := func() { _, _ = b.Mprobe(t.Context(), 0, 0) } // Len shows that it did
		var values []weak.Pointer[value]
		go take()
		synctest.Wait()
		for range 2 {
			v := new(value)
			values = append(values, weak.Make(v))
			require.NoError(t, b.Deliver(match.Envelope{}, v))
		}
		take()
		synctest.Wait()
		runtime.GC()
		require.True(t, values[0].Value() == nil, "by the waiter")
		require.True(t, values[1].Value() == nil, "by the queue")
		require.Zero(t, b.Len())
	})
}
