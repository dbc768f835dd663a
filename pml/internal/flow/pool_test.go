package flow

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A receiver has sources that are named by letters, and takes messages of up to 8 bytes. What it
// does returns the grants that follow.
type receiver struct {
	Pool[string]
	t       *testing.T
	a, b, c *Account[string]
}

func newReceiver(t *testing.T, reserve, shared Amount) *receiver {
	return &receiver{NewPool[string](shared, 8), t, new(Open("a", reserve)), new(Open("b", reserve)), new(Open("c", reserve))}
}

func (r *receiver) granted() (all []Grant[string]) {
	for r.HasGrants() {
		g, ok := r.NextGrant()
		require.True(r.t, ok)
		all = append(all, g)
	}
	return all
}

func (r *receiver) arrive(from *Account[string], sizes ...int) []Grant[string] {
	for _, size := range sizes {
		require.True(r.t, from.Admit(size))
		r.TopUp(from)
	}
	return r.granted()
}

func (r *receiver) receive(from *Account[string], size int) []Grant[string] {
	r.Release(from, size)
	return r.granted()
}

func grant(to string, c wire.Credit) []Grant[string] { return []Grant[string]{{to, c}} }

func TestEnvelopesAreLentInTurn(t *testing.T) {
	r := newReceiver(t, Amount{4, 16}, Amount{Envelopes: 3})
	shortage := func() [4]bool { return [4]bool{r.Short(), r.OutOfEnvelopes(), r.a.Waiting(), r.a.OutOfEnvelopes()} }
	require.Empty(t, r.arrive(r.a, 0))
	require.Equal(t, grant("a", wire.Credit{Envelopes: 2}), r.arrive(r.a, 0), "half is spent")
	require.Equal(t, grant("a", wire.Credit{Envelopes: 1}), r.arrive(r.a, 0, 0), "the pool's last")
	require.Zero(t, shortage())
	require.Empty(t, r.arrive(r.a, 0, 0))
	require.Equal(t, [4]bool{true, true, true, false}, shortage())
	require.Empty(t, r.arrive(r.a, 0))
	require.Equal(t, [4]bool{true, true, true, true}, shortage())
	require.False(t, r.a.Admit(0))
	require.Equal(t, Amount{Envelopes: 7}, r.a.Stored())

	require.Empty(t, r.arrive(r.b, 0, 0))
	for _, next := range []string{"a", "b", "a", "a"} {
		require.True(t, r.Short())
		require.Equal(t, grant(next, wire.Credit{Envelopes: 1}), r.receive(r.a, 0))
	}
	require.Zero(t, shortage())
	for range 3 {
		require.Empty(t, r.receive(r.a, 0), "nobody is low")
	}
	require.Equal(t, [2]int{2, 0}, r.free, "b has the third")
}

func TestASourceIsToldOnceThatThereAreNoBytesAndAgainWhenThereAre(t *testing.T) {
	r := newReceiver(t, Amount{100, 16}, Amount{Bytes: 4})
	require.Equal(t, 8, r.LargestEager())
	require.Empty(t, r.arrive(r.a, 7))
	require.Equal(t, grant("a", wire.Credit{Bytes: 4}), r.arrive(r.a, 1))
	require.Empty(t, r.arrive(r.a, 4), "it can still send any message")
	require.Equal(t, []bool{true, true, false}, []bool{r.Short(), r.a.Waiting(), r.OutOfEnvelopes()})
	require.Equal(t, grant("a", wire.Credit{OutOfBytes: true}), r.arrive(r.a, 1))
	require.Empty(t, r.arrive(r.a, 1))
	require.False(t, r.a.Admit(7))
	require.Equal(t, Amount{5, 14}, r.a.Stored())
	require.Equal(t, [2]int{5, 10}, r.a.Charged())

	require.Equal(t, grant("a", wire.Credit{Bytes: 1, OutOfBytes: true}), r.receive(r.a, 1))
	require.Equal(t, grant("a", wire.Credit{Bytes: 1}), r.receive(r.a, 1))
	require.Equal(t, Amount{3, 12}, r.a.Stored())
	require.True(t, r.a.Admit(8), "all that it has")
}

func TestWhatASourceFreesOfItsReserveIsItsOwn(t *testing.T) {
	r := newReceiver(t, Amount{100, 16}, Amount{Bytes: 2})
	r.arrive(r.a, 8, 8, 2)
	r.arrive(r.b, 8)
	r.arrive(r.c, 8)
	require.Equal(t, grant("c", wire.Credit{Bytes: 8}), r.receive(r.c, 8), "although others have waited longer")
	require.Equal(t, []Grant[string]{{"a", wire.Credit{Bytes: 6, OutOfBytes: true}}, {"a", wire.Credit{Bytes: 2}}}, r.receive(r.a, 8),
		"its own share, and then the loan that it has repaid")
	require.Equal(t, grant("b", wire.Credit{Bytes: 2}), r.receive(r.a, 2))
}

func TestASourceWhoseMessagesAreReceivedAtOnceBorrowsNothing(t *testing.T) {
	r := newReceiver(t, Amount{5, 24}, Amount{9, 99})
	pass := func() []Grant[string] {
		require.True(t, r.a.Admit(4))
		r.Release(r.a, 4)
		r.TopUp(r.a)
		return r.granted()
	}
	for range 2 {
		require.Empty(t, append(pass(), pass()...))
		require.Equal(t, []Grant[string]{{"a", wire.Credit{Envelopes: 3}}, {"a", wire.Credit{Bytes: 12}}}, pass())
		require.Equal(t, [2]int{9, 99}, r.free)
	}
}

func TestAMessageThatRepaysALoanAsItPassesBringsOneGrant(t *testing.T) {
	r := newReceiver(t, Amount{100, 16}, Amount{Bytes: 2})
	require.Equal(t, grant("a", wire.Credit{Bytes: 2}), r.arrive(r.a, 8))
	require.True(t, r.a.Admit(4))
	require.Empty(t, r.receive(r.a, 4))
	r.TopUp(r.a)
	require.Equal(t, grant("a", wire.Credit{Bytes: 4}), r.granted())
}

func TestAClosedAccountsLoanGoesToThoseWhoWait(t *testing.T) {
	r := newReceiver(t, Amount{4, 16}, Amount{2, 8})
	r.arrive(r.a, 4, 4)
	require.Empty(t, r.arrive(r.b, 4, 4))
	r.Close(r.a)
	require.Equal(t, []Grant[string]{{"b", wire.Credit{Envelopes: 2}}, {"b", wire.Credit{Bytes: 8}}}, r.granted())
	require.False(t, r.a.Admit(0))
	require.Empty(t, append(r.receive(r.a, 4), r.receive(r.a, 4)...))
	require.Zero(t, r.free)
}

func TestARefundGivesBackAllThatWasSpentUntilTheAccountIsClosed(t *testing.T) {
	r := newReceiver(t, Amount{8, 16}, Amount{9, 99})
	r.arrive(r.a, 2, 3)
	r.Refund(r.a)
	require.Equal(t, grant("a", wire.Credit{Envelopes: 2, Bytes: 5}), r.granted())
	r.Close(r.a)
	r.Refund(r.a)
	require.Empty(t, r.granted())
	require.Equal(t, [2]int{9, 99}, r.free)
}

func TestTheQueuesAreSweptOnceOverHalfOfThemMayBeClosed(t *testing.T) {
	r := newReceiver(t, Amount{}, Amount{})
	var accounts []*Account[string]
	for i := range 8 { // all wait for envelopes, and the last two for bytes too
		accounts = append(accounts, new(Open("", Amount{1, 16})))
		r.arrive(accounts[i], i/6*8)
	}
	var lengths []int
	for _, a := range accounts {
		r.Close(a)
		lengths = append(lengths, r.waiting[envelopes].Len()+r.waiting[bytes].Len())
	}
	require.Equal(t, []int{10, 10, 10, 10, 10, 4, 4, 4}, lengths)
	r.Close(r.a)
	require.False(t, r.Short())
}

func TestASourceIsNotToldThatThereAreNoBytesJustBeforeItGetsSome(t *testing.T) {
	r := newReceiver(t, Amount{2, 16}, Amount{9, 99})
	require.Equal(t, []Grant[string]{{"a", wire.Credit{Envelopes: 1}}, {"a", wire.Credit{Bytes: 12}}}, r.arrive(r.a, 12))

	r = newReceiver(t, Amount{100, 16}, Amount{Bytes: 4})
	r.arrive(r.a, 8, 4)
	require.True(t, r.a.Admit(1))
	require.Equal(t, grant("a", wire.Credit{Bytes: 1}), r.receive(r.a, 1), "the loan that it has repaid")
}
