package wire_test

import (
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
	return h
}

func TestEveryPacketComesBackAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		context, id, flag := rapid.Uint64().Draw(t, "context"), rapid.Uint32().Draw(t, "id"), rapid.Bool().Draw(t, "flag")
		small, size := rapid.IntRange(0, math.MaxInt32).Draw(t, "small"), rapid.IntRange(0, 1<<46).Draw(t, "size")
		envelope := wire.Envelope{Tag: small, Size: size}

		h := carried(t, wire.Eager(context, small), wire.KindEager)
		require.Equal(t, []any{context, envelope}, []any{h.Context(), h.Envelope(size)})
		h = carried(t, wire.RTS(context, envelope, id), wire.KindRTS)
		require.Equal(t, []any{context, envelope, id}, []any{h.Context(), h.Envelope(0), h.ID()})
		h = carried(t, wire.CTS(id, size), wire.KindCTS)
		require.Equal(t, []any{id, size}, []any{h.ID(), h.Size()})
		require.Equal(t, id, carried(t, wire.Reject(id), wire.KindReject).ID())
		require.Equal(t, id, carried(t, wire.Fragment(id), wire.KindFragment).ID())
		require.Equal(t, size, carried(t, wire.Ack(size), wire.KindAck).Size())

		credit := wire.Credit{Envelopes: small, Bytes: size, OutOfBytes: flag}
		require.Equal(t, credit, carried(t, credit.Header(), wire.KindCredit).Credit())
		hello := wire.Hello{EagerBytes: int(id), ReserveBytes: size, ReserveEnvelopes: small}
		require.Equal(t, hello, carried(t, hello.Header(), wire.KindHello).Hello())
		step := wire.Step{Number: id, Call: uint8(small), Fault: size, More: flag}
		h = carried(t, step.Header(context), wire.KindStep)
		require.Equal(t, []any{context, step}, []any{h.Context(), h.Step()})
	})
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	assert.ErrorContains(t, wire.Header{}.Check(0, 0), "unknown kind 0")
	assert.ErrorContains(t, wire.Eager(0, 1).Check(9, 8), "9 bytes, over the limit of 8")
	assert.ErrorContains(t, wire.Eager(0, -1).Check(0, 8), "tag -1")
	assert.ErrorContains(t, wire.RTS(0, wire.Envelope{Tag: -2}, 1).Check(0, 8), "tag -2")
	assert.ErrorContains(t, wire.RTS(0, wire.Envelope{Size: 1<<46 + 1}, 1).Check(0, 8), "the envelope of a message of")
}
