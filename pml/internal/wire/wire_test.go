package wire_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func carried(t *rapid.T, h wire.Header, kind wire.Kind) wire.Header {
	b := h.Append(nil)
	require.Len(t, b, wire.HeaderSize)
	h = wire.Parse(b)
	require.Equal(t, kind, h.Kind())
	require.NoError(t, h.Check(0, 0))
	require.Equal(t, kind == wire.KindEager, h.IsEager(0, 0))
	return h
}

func TestEveryPacketComesBackAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		context, id, flag := rapid.Uint64().Draw(t, "context"), rapid.Uint32().Draw(t, "id"), rapid.Bool().Draw(t, "flag")
		small, size := rapid.IntRange(0, math.MaxInt32).Draw(t, "small"), rapid.IntRange(0, 1<<46).Draw(t, "size")
		envelope := wire.Envelope{Tag: small, Size: size}

		h := carried(t, wire.Eager(context, small), wire.KindEager)
		require.Equal(t, []any{context, envelope}, []any{h.Context(), h.Envelope(size)})
		require.False(t, h.HasLane() || wire.Header{}.HasLane())
		h = carried(t, wire.RTS(context, envelope, id), wire.KindRTS)
		require.Equal(t, []any{context, envelope, id}, []any{h.Context(), h.Envelope(0), h.ID()})
		h = carried(t, wire.CTS(id, size, small), wire.KindCTS)
		require.Equal(t, []any{id, size, small}, []any{h.ID(), h.Size(), h.FragmentBytes()})
		require.Equal(t, id, carried(t, wire.Reject(id), wire.KindReject).ID())
		require.Equal(t, id, carried(t, wire.Fragment(id), wire.KindFragment).ID())
		require.Equal(t, size, carried(t, wire.Ack(size), wire.KindAck).Size())

		credit := wire.Credit{Envelopes: small, Bytes: size, OutOfBytes: flag}
		require.Equal(t, credit, carried(t, credit.Header(), wire.KindCredit).Credit())
		lane := carried(t, credit.HeaderFor(context), wire.KindCredit)
		require.Equal(t, []any{true, context, credit}, []any{lane.HasLane(), lane.Context(), lane.Credit()})
		watch := wire.Watch{Says: id, Rank: small}
		require.Equal(t, watch, carried(t, watch.Header(), wire.KindWatch).Watch())
		hello := wire.Hello{EagerBytes: int(id), ReserveBytes: size, ReserveEnvelopes: small}
		require.Equal(t, hello, carried(t, hello.Header(), wire.KindHello).Hello())
		step := wire.Step{Number: id, Form: wire.Form(id % 8), Call: uint32(small) >> 3, Data: context >> 8}
		h = carried(t, step.Header(context), wire.KindStep)
		require.Equal(t, []any{context, step}, []any{h.Context(), h.Step()})
	})
}

// Ranks of different versions meet in one job.
func TestTheEncodingNeverChanges(t *testing.T) {
	for want, h := range map[string]wire.Header{
		"0a00000000000000" + "0b00000000000000" + "0000000000000001": wire.Eager(10, 11),
		"0a00000000000000" + "0b00000000000000" + "0000000000000081": wire.Eager(10, 11).In(wire.OwnLane),
		"0000000000000000" + "0b00000002000000" + "0000000000000010": wire.Watch{Says: 2, Rank: 11}.Header(),
		"0a00000000000000" + "0b0000000c000000" + "0d00000000000002": wire.RTS(10, wire.Envelope{Tag: 11, Size: 13}, 12),
		"0000000000000000" + "000000000c000000" + "0d00000000000003": wire.CTS(12, 13, 0),
		"0000000000000000" + "000000000c000000" + "0000000000000004": wire.Reject(12),
		"0000000000000000" + "000000000c000000" + "0000000000000005": wire.Fragment(12),
		"0000000000000000" + "0000000000000000" + "0d00000000000006": wire.Ack(13),
		"0000000000000000" + "0000000000000000" + "0000000000000006": wire.Closing(),
		"0000000000000000" + "0000000001000000" + "0000000000000006": wire.Note(),
		"0a00000000000000" + "0b00000000000000" + "0d00000000000087": wire.Credit{Envelopes: 11, Bytes: 13}.HeaderFor(10),
		"0000000000000000" + "ffffffbf00000000" + "ffffffffffffff09": wire.Step{Form: wire.FormAgreement, Call: 1<<29 - 1, Data: math.MaxUint64}.Header(0),
		"0000000000000000" + "0b00000001000000" + "0d00000000000007": wire.Credit{Envelopes: 11, Bytes: 13, OutOfBytes: true}.Header(),
		"0000000000000000" + "0b0000000c000000" + "0d00000000000008": wire.Hello{EagerBytes: 12, ReserveBytes: 13, ReserveEnvelopes: 11}.Header(),
		"0a00000000000000" + "0b0000200c000000" + "0d00000000000009": wire.Step{Number: 12, Form: wire.FormAhead, Call: 11, Data: 13}.Header(10),
	} {
		assert.Equal(t, want, hex.EncodeToString(h.Append(nil)))
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	for want, h := range map[string]wire.Header{
		"an eager message of 9 bytes, over the limit of 8":  wire.Eager(0, 1),
		"a message with tag -2":                             wire.RTS(0, wire.Envelope{Tag: -2}, 1),
		"the envelope of a message of 70368744177665 bytes": wire.RTS(0, wire.Envelope{Size: 1<<46 + 1}, 1),
	} {
		assert.EqualError(t, h.Check(9, 8), "it broke the protocol: it sent "+want)
	}
	assert.ErrorContains(t, wire.Eager(0, -1).Check(0, 8), "tag -1")
	assert.NoError(t, wire.Eager(0, 0).Check(8, 8))
	assert.NoError(t, wire.RTS(0, wire.Envelope{Size: 1 << 46}, 1).Check(9, 8))
	assert.NoError(t, wire.CTS(1, 1<<46+1, -1).Check(9, 8), "those limits are for envelopes")
}

func TestOnlyTenKindsAreKnown(t *testing.T) {
	var known []int
	for kind := range 128 {
		if err := wire.Parse(append(make([]byte, wire.HeaderSize-1), byte(kind))).Check(0, 0); err == nil {
			known = append(known, kind)
		} else {
			assert.EqualError(t, err, fmt.Sprint("it broke the protocol: it sent a packet of unknown kind ", kind))
		}
	}
	assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16}, known)
}

func TestIsEagerPassesOnlyWhatNeedsNoOtherCheck(t *testing.T) {
	assert.True(t, wire.Eager(0, 0).IsEager(8, 8))
	assert.False(t, wire.Eager(0, 0).IsEager(9, 8))
	assert.False(t, wire.Eager(0, -1).IsEager(8, 8))
	assert.False(t, wire.Eager(0, 0).In(wire.OwnLane).IsEager(8, 8))
}
