package tcp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// split is the plain twin of the reader. It returns the whole packets that wire
// begins with, each with its header, and how the connection ends.
func split(wire []byte) (packets [][]byte, ending string) {
	for len(wire) >= 4 {
		kind, length := wire[3], int(wire[0])|int(wire[1])<<8|int(wire[2])<<16
		if limit, known := map[byte]int{1: 256 << 10, 2: 0, 3: 1 << 10}[kind]; !known || length > limit {
			return packets, "it broke the protocol"
		}
		if kind == 1 {
			length += 24
		}
		switch {
		case len(wire) < 4+length:
			return packets, "ended in the middle of a packet"
		case kind == 3 && length == 0:
			return packets, "the peer has closed"
		case kind == 3:
			return packets, "it has given this rank up"
		case kind == 1:
			packets = append(packets, wire[4:4+length])
		}
		wire = wire[4+length:]
	}
	if len(wire) > 0 {
		return packets, "ended in the middle of a packet"
	}
	return packets, "ended, without a goodbye"
}

// A choppy source gives its bytes in pieces of random length, some empty.
type choppy struct {
	wire   []byte
	random *rand.Rand
}

func (c *choppy) Read(b []byte) (int, error) {
	n := copy(b[:min(len(b), c.random.IntN(2<<c.random.IntN(18)))], c.wire)
	if c.wire = c.wire[n:]; len(c.wire) == 0 && c.random.IntN(2) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (c *choppy) canRead(int) bool { return c.random.IntN(2) == 0 }

type collector struct{ packets [][]byte }

func (c *collector) Deliver(_ int, h pml.Header, payload []byte) error {
	c.packets = append(c.packets, append(h.Append(nil), payload...))
	return nil
}

func (c *collector) DeliverFrom(src int, h pml.Header, n int, r io.Reader) error {
	payload, err := io.ReadAll(r) // which must stop at the payload's end
	if err != nil || len(payload) != n {
		return errors.Join(err, io.ErrUnexpectedEOF)
	}
	return c.Deliver(src, h, payload)
}

func (*collector) Left(int, error) {}

// FuzzReader feeds the reader before, then a packet of the given size, so that
// short inputs reach the path of large ones, and then after.
func FuzzReader(f *testing.F) {
	hello := append(frameHead{kind: packetFrame, length: 5}.append(nil), "hello"...)
	beat, bye := frameHead{kind: heartbeatFrame}.append(nil), frameHead{kind: goodbyeFrame}.append(nil)
	for seed, size := range []uint32{0, 1, turnBytes - packetHead, directBytes, 100_000, pml.MaxPayload, pml.MaxPayload + 1} {
		f.Add(slices.Concat(hello, beat, hello), size, slices.Concat(hello, bye, hello), uint64(seed))
		f.Add([]byte{}, size, []byte{2, 0, 0, 3, 'n', 'o'}, uint64(seed))
		f.Add(frameHead{kind: packetFrame, length: pml.MaxPayload}.append(nil), size, hello[:10], uint64(seed))
	}
	filler := make([]byte, pml.MaxPayload+2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler)

	f.Fuzz(func(t *testing.T, before []byte, size uint32, after []byte, seed uint64) {
		body := filler[:size%uint32(len(filler))]
		wire := slices.Concat(before, frameHead{kind: packetFrame, length: len(body)}.append(nil), body, after)
		got := new(collector)
		r := reader{link: &link{t: new(Transport)}, source: &choppy{wire, rand.New(rand.NewPCG(seed, 0))}}
		r.link.t.receiver.Store(new(pml.Receiver(got)))
		var err error
		for err == nil {
			require.LessOrEqual(t, len(r.unread.bytes()), packetHead+pml.MaxPayload)
			err = r.turn()
		}
		packets, ending := split(wire)
		require.ErrorContains(t, err, ending)
		require.True(t, slices.EqualFunc(packets, got.packets, bytes.Equal), "want %d packets, got %d", len(packets), len(got.packets))
	})
}
