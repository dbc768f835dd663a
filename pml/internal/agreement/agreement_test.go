package agreement_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/pml/internal/agreement"
)

// run has the ranks enter, and their messages arrive, in any order. A gone rank never enters.
func run(t *rapid.T, calls []uint8, gone int) []*agreement.Part {
	left := func(rank int) (fault agreement.Fault) {
		if rank == gone {
			fault = agreement.Departure(rank, true)
		}
		return fault
	}
	rounds, results := make([]agreement.Round, len(calls)), make([]*agreement.Part, len(calls))
	var events []func()
	var advance func(rank int)
	advance = func(rank int) {
		if results[rank] != nil {
			return
		}
		var send []agreement.Message
		send, results[rank] = rounds[rank].Advance(left, func(parts []byte) []byte { return slices.Sorted(slices.Values(parts)) })
		for _, m := range send {
			events = append(events, func() {
				half := len(m.Payload) / 2
				rounds[m.To].Hear(rank, agreement.Part{Call: m.Call, Payload: m.Payload[:half]}, true)
				advance(m.To)
				m.Payload = m.Payload[half:]
				rounds[m.To].Hear(rank, m.Part, false)
				advance(m.To)
			})
		}
	}
	for rank, call := range calls {
		if rounds[rank] = agreement.NewRound(rank, len(calls)); rank != gone {
			events = append(events, func() { rounds[rank].Enter(call, []byte{byte(rank)}); advance(rank) })
		}
	}
	for len(events) > 0 {
		i := rapid.IntRange(0, len(events)-1).Draw(t, "event")
		next := events[i]
		events = slices.Delete(events, i, i+1)
		next()
	}
	return results
}

func TestEveryRankGetsAllThePartsOrTheFault(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 30).Draw(t, "size")
		odd, calls := rapid.IntRange(0, size-1).Draw(t, "odd one"), make([]uint8, size)
		for _, result := range run(t, calls, -1) {
			require.Zero(t, result.Fault)
			require.Len(t, slices.Compact(slices.Clone(result.Payload)), size)
			require.True(t, slices.IsSorted(result.Payload))
		}
		for rank, result := range run(t, calls, odd) {
			if rank != odd {
				who, failed := result.Fault.Departed()
				require.Equal(t, []any{odd, true}, []any{who, failed})
			}
		}
		calls[odd] = 1
		for _, result := range run(t, calls, -1) {
			require.Equal(t, agreement.Mismatch, result.Fault)
		}
	})
}
