package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/workloadfile"
)

func TestALedgerGivesTheOldestOfASizeAndKeepsTheRestInOrder(t *testing.T) {
	l, key := newLedger(&workloadfile.File{}), lane{1, 2, 3}
	for i, size := range []int32{9, 9, 1, 9, 1} {
		require.NoError(t, l.add(key, entry{since: time.Duration(i), size: size}))
	}
	var order []time.Duration
	for _, size := range []int{1, 9, 1, 9, 9} {
		order = append(order, l.take(key, size).since)
	}
	assert.Equal(t, []time.Duration{2, 0, 4, 1, 3}, order)
	assert.Empty(t, l.lanes)
	assert.Zero(t, l.entries)
}

func TestALedgerHoldsHalfAMillionMessages(t *testing.T) {
	l := newLedger(&workloadfile.File{})
	l.entries = 499_999
	assert.NoError(t, l.add(lane{}, entry{}))
	assert.EqualError(t, l.add(lane{}, entry{since: time.Second}), "over 500000 messages are waiting at 1s: lower the load, or shorten the duration")
}

func TestAFullLedgerEndsTheRun(t *testing.T) {
	c, err := Load([]byte("duration: 1ms\nclasses: {all: {ranks: 2, sends: {to: all, every: 1us, service: 1us}}}"), nil)
	require.NoError(t, err)
	net, err := connect(&c, nil, newTally(&c))
	require.NoError(t, err)
	net.ledger.entries = workloadfile.MaxWaiting
	_, err = net.play(t.Context())
	assert.ErrorContains(t, err, "over 500000 messages are waiting")
}
