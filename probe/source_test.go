package probe_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/probe"
)

func TestClosingASourceEndsTheWaitsThatNameIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := probe.New[int](policies.RoundRobin()), t.Context()
		deliver(t, b, 1, 9, 19)
		deliver(t, b, 3, 9, 39)
		named := []<-chan answer{block(ctx, b.Probe, 1, 0), block(ctx, b.Mprobe, 1, 0), block(ctx, b.Mprobe, 4, probe.AnyTag)}
		other, wildcard := block(ctx, b.Mprobe, 2, 0), block(ctx, b.Mprobe, probe.AnySource, 0)
		for _, source := range []int{1, 4, 1} {
			require.NoError(t, b.CloseSource(source))
		}
		for _, wait := range named {
			assert.ErrorIs(t, (<-wait).err, probe.ErrClosed)
		}
		assert.EqualError(t, b.Deliver(match.Envelope{Source: 1}, 0), "deliver from source 1, tag 0: source 1 is closed")
		deliver(t, b, 2, 0, 20)
		deliver(t, b, 2, 0, 21)
		assert.Equal(t, answer{value: 20}, <-other)
		assert.Equal(t, answer{value: 21}, <-wildcard)

		assert.Equal(t, answer{value: 19}, <-block(ctx, b.Mprobe, probe.AnySource, 9))
		for name, ask := range calls(b) {
			assert.ErrorIs(t, (<-block(ctx, ask, 1, probe.AnyTag)).err, probe.ErrClosed, name)
		}
		assert.Equal(t, []int{2, 3}, listed(b))

		b.ReopenSource(1)
		again := block(ctx, b.Mprobe, 1, 0)
		deliver(t, b, 1, 0, 10)
		assert.Equal(t, answer{value: 10}, <-again)
		assert.ErrorIs(t, b.Deliver(match.Envelope{Source: 4}, 0), probe.ErrClosed)
		assert.ErrorContains(t, b.CloseSource(probe.AnySource), "close source -1: want 0 to")
	})
}

func listed(b *mailbox) (sources []int) {
	for _, s := range b.Figures().Sources {
		sources = append(sources, s.Source)
	}
	return sources
}

func TestTheWorstFiguresOutliveTheirSource(t *testing.T) {
	b := probe.New[int](policies.LowestRank())
	for _, source := range []int{1, 0, 0, 0} {
		deliver(t, b, source, 0, 0)
	}
	require.NoError(t, b.CloseSource(1))
	for range 4 {
		_, err := b.Mprobe(t.Context(), probe.AnySource, 0)
		require.NoError(t, err)
	}
	assert.Equal(t, []int{0}, listed(b))
	assert.Equal(t, 3, b.Figures().MaxBypass)
	assert.Equal(t, 3, b.Figures().MaxWait)
}

func heap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestShortLivedSourcesLeaveNoMemory(t *testing.T) {
	const sources, alive = 100_000, 8 // some 10 MiB, if they were kept
	for _, policy := range []match.Policy{policies.RoundRobin(), policies.AgeOrdered(), policies.Weighted(policies.Shares{})} {
		b, before := probe.New[int](policy), heap()
		for source := range sources {
			// Some are closed before their message is taken, and some after.
			err := b.Deliver(match.Envelope{Source: source, Tag: source % 3}, 0)
			if source%2 == 0 && err == nil {
				err = b.CloseSource(source)
			}
			if source >= alive && err == nil {
				m, _, _ := b.Improbe(probe.AnySource, probe.AnyTag)
				if m.Source%2 == 1 {
					err = b.CloseSource(m.Source)
				}
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		assert.Less(t, heap()-before, 1<<20, "%v", policy)
		assert.Len(t, listed(b), alive)
	}
}

func TestSourcesThatWereWaitedForLeaveNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sources = 10_000
		b, before := probe.New[int](policies.RoundRobin()), heap()
		for i := range sources {
			source := i << 16
			wait := block(t.Context(), []call{b.Probe, b.Mprobe}[i%2], source, []int{0, probe.AnyTag}[i/2%2])
			require.NoError(t, b.CloseSource(source))
			require.ErrorIs(t, (<-wait).err, probe.ErrClosed)
			b.ReopenSource(source)
		}
		assert.Less(t, heap()-before, 400<<10)
		runtime.KeepAlive(b)
	})
}

func TestEachSourceClosesAndReopensByItself(t *testing.T) {
	sources := []int{0, 1, 31, 32, 63, 64, 65, 128, match.MaxTag}
	b := probe.New[int](policies.RoundRobin())
	closed := func() (closed []int) {
		for _, source := range sources {
			if _, _, err := b.Iprobe(source, 0); err != nil {
				assert.EqualError(t, err, fmt.Sprintf("source %d is closed", source))
				closed = append(closed, source)
			}
		}
		return closed
	}
	for i, source := range sources {
		b.ReopenSource(source)
		require.NoError(t, b.CloseSource(source))
		require.NoError(t, b.CloseSource(source))
		assert.Equal(t, sources[:i+1], closed())
	}
	for i, source := range sources[:len(sources)-1] {
		b.ReopenSource(source)
		b.ReopenSource(source)
		assert.Equal(t, sources[i+1:], closed())
	}
	past := sources[len(sources)-1] + 1
	assert.EqualError(t, b.CloseSource(past), fmt.Sprintf("close source %d: want 0 to 2147483647", past))
}

func TestClosingASourceTakesNothingFromACallThatWasJustAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := probe.New[int](policies.RoundRobin())
		for source := range 20 { // in case the call wakes between the two
			wait := block(t.Context(), b.Mprobe, source, 0)
			deliver(t, b, source, 0, 7)
			require.NoError(t, b.CloseSource(source))
			require.Equal(t, answer{value: 7}, <-wait)
		}
		assert.Empty(t, listed(b))
	})
}

func TestAnErrorNamesABadArgumentFirstAndThenTheMailbox(t *testing.T) {
	b := probe.New[int](policies.RoundRobin())
	require.NoError(t, b.CloseSource(1))
	b.Close()
	_, _, err := b.Iprobe(1, -2)
	assert.EqualError(t, err, "bad tag -2: want 0 to 2147483647, or AnyTag")
	_, _, err = b.Iprobe(1, 0)
	assert.EqualError(t, err, "mailbox is closed")
	assert.EqualError(t, b.Deliver(match.Envelope{Source: 1, Tag: 5}, 0), "deliver from source 1, tag 5: mailbox is closed")
}
