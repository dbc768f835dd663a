package flow_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/pml/internal/flow"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

const largestEager = 8

// A source is one sender, the packets on their way in each direction, and what the receiver has of it.
type source struct {
	credit       flow.Credit
	account      flow.Account[*source]
	sent, stored []int
	granted      []wire.Credit
	closed       bool
}

type model struct {
	reserve, shared flow.Amount
	pool            flow.Pool[*source]
	sources         []*source
}

func (s *source) send(size int) (protocol flow.Protocol) {
	if protocol = s.credit.Spend(size <= largestEager, size); protocol == flow.Eager {
		s.sent = append(s.sent, size)
	} else if protocol == flow.Rendezvous {
		s.sent = append(s.sent, 0)
	}
	return protocol
}

// deliver moves one packet in each direction.
func (m *model) deliver(t *rapid.T, s *source) {
	if len(s.sent) > 0 && !s.closed {
		require.True(t, s.account.Admit(s.sent[0]), "the sender had credit")
		s.stored, s.sent = append(s.stored, s.sent[0]), s.sent[1:]
		m.pool.TopUp(&s.account)
	}
	for g, ok := m.pool.NextGrant(); ok; g, ok = m.pool.NextGrant() {
		g.To.granted = append(g.To.granted, g.Credit)
	}
	if len(s.granted) > 0 {
		s.credit.Add(s.granted[0])
		s.granted = s.granted[1:]
	}
}

func (m *model) release(s *source) {
	if len(s.stored) > 0 {
		m.pool.Release(&s.account, s.stored[0])
		s.stored = s.stored[1:]
	}
}

func (m *model) settle(t *rapid.T, s *source) {
	for m.deliver(t, s); len(s.granted) > 0 || len(s.sent) > 0 && !s.closed; {
		m.deliver(t, s)
	}
}

func (m *model) borrowed() (all flow.Amount) {
	for _, s := range m.sources {
		all.Envelopes += max(0, s.account.Stored().Envelopes-m.reserve.Envelopes)
		all.Bytes += max(0, s.account.Stored().Bytes-m.reserve.Bytes)
	}
	return all
}

func TestMemoryIsBoundedAndNoCreditIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			reserve: flow.Amount{Envelopes: rapid.IntRange(1, 4).Draw(t, "reserve"), Bytes: 2 * largestEager},
			shared:  flow.Amount{Envelopes: rapid.IntRange(0, 9).Draw(t, "envelopes"), Bytes: rapid.IntRange(0, 30).Draw(t, "bytes")},
		}
		m.pool = flow.NewPool[*source](m.shared, largestEager)
		for range 3 {
			s := &source{credit: flow.NewCredit(m.reserve)}
			s.account = flow.Open(s, m.reserve)
			m.sources = append(m.sources, s)
		}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 2999), 100, 400).Draw(t, "steps") {
			switch s, what := m.sources[step%3], step/3%100; {
			case what < 40:
				s.send(step / 300)
			case what < 85:
				m.deliver(t, s)
			case what == 99 && s == m.sources[2] && !s.closed:
				s.closed = true
				m.pool.Close(&s.account)
			default:
				m.release(s)
			}
			require.LessOrEqual(t, m.borrowed().Envelopes, m.shared.Envelopes)
			require.LessOrEqual(t, m.borrowed().Bytes, m.shared.Bytes)
		}

		for _, s := range m.sources {
			for m.settle(t, s); len(s.stored) > 0; {
				m.release(s)
			}
		}
		// One source can now store its reserve and the whole pool: lack of bytes never stops it.
		s := m.sources[0]
		for m.settle(t, s); s.send(largestEager) != flow.Wait; {
			m.settle(t, s)
		}
		require.Equal(t, m.reserve.Envelopes+m.shared.Envelopes, s.account.Stored().Envelopes)
		require.True(t, s.account.OutOfEnvelopes() && m.pool.OutOfEnvelopes())
		require.Equal(t, s.account.Charged(), s.credit.Spent(m.reserve))
		m.settle(t, m.sources[1])
		require.Equal(t, flow.Eager, m.sources[1].send(largestEager), "another's reserve is its own")
	})
}

func TestASenderWaitsForBytesUntilToldThatThereAreNone(t *testing.T) {
	credit := flow.NewCredit(flow.Amount{Envelopes: 2, Bytes: largestEager - 1})
	require.Equal(t, flow.Wait, credit.Spend(true, largestEager))
	credit.Add(wire.Credit{OutOfBytes: true})
	require.Equal(t, flow.Rendezvous, credit.Spend(true, largestEager))
}

func TestASourceThatHasLeftIsGrantedNothing(t *testing.T) {
	pool := flow.NewPool[string](flow.Amount{}, largestEager)
	account := flow.Open("gone", flow.Amount{Envelopes: 1, Bytes: 2 * largestEager})
	require.True(t, account.Admit(0))
	pool.TopUp(&account) // it now waits for a loan
	pool.Close(&account)
	pool.Release(&account, 0)
	require.False(t, pool.HasGrants())
}

func TestClosedAccountsDoNotPileUpWhileThereIsNothingToLend(t *testing.T) {
	pool := flow.NewPool[int](flow.Amount{}, largestEager)
	for source := range 100 {
		account := flow.Open(source, flow.Amount{Envelopes: 1, Bytes: 2 * largestEager})
		require.True(t, account.Admit(0))
		pool.TopUp(&account)
		require.True(t, pool.OutOfEnvelopes())
		pool.Close(&account)
		require.False(t, pool.OutOfEnvelopes())
	}
}

func TestWhatASenderPaysForEachProtocol(t *testing.T) {
	reserve := flow.Amount{Envelopes: 4, Bytes: 10}
	credit := flow.NewCredit(reserve)
	spend := func(mayBeEager bool, bytes int, want flow.Protocol, spent [2]int) {
		t.Helper()
		require.Equal(t, want, credit.Spend(mayBeEager, bytes))
		require.Equal(t, spent, credit.Spent(reserve))
	}
	spend(false, 3, flow.Rendezvous, [2]int{1, 0})
	spend(true, 3, flow.Eager, [2]int{2, 3})
	spend(true, 8, flow.Wait, [2]int{2, 3})
	spend(true, 7, flow.Eager, [2]int{3, 10})
	spend(true, 0, flow.Eager, [2]int{4, 10})
	spend(true, 0, flow.Wait, [2]int{4, 10})
	spend(false, 0, flow.Wait, [2]int{4, 10})
	credit.Add(wire.Credit{Envelopes: 1, Bytes: 2, OutOfBytes: true})
	spend(true, 3, flow.Rendezvous, [2]int{4, 8})
	spend(true, 3, flow.Wait, [2]int{4, 8})
	credit.Add(wire.Credit{Envelopes: 2})
	spend(true, 3, flow.Wait, [2]int{2, 8})
}
