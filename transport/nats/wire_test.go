package nats

import (
	"bytes"
	"encoding/hex"
	"slices"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/pml"
)

// A change to these bytes needs a new version, and a change to docs/nats.md.
func TestTheWireFormatIsFixed(t *testing.T) {
	f := frame{src: 1, serial: 2, flags: finFlag, pass: 3, offset: 4, gap: 5, received: 6, consumed: 7}
	require.Equal(t, "01"+"01000000"+"0200000000000000"+"02"+"03000000"+"0400000000000000"+
		"05000000"+"0600000000000000"+"0700000000000000", hex.EncodeToString(f.begin(nil)))

	n := joinMessage{kind: joinWait, rank: 1, size: 2, timeout: 4, from: token{5}, to: token{6}, text: "x"}
	require.Equal(t, "03"+"01000000"+"02000000"+"0400000000000000"+"050000000000000000000000"+
		"060000000000000000000000"+"78", hex.EncodeToString(n.message()[bodyOffset:]))

	s, err := newSealer(&config{job: "job", secret: "secret"}, token{1})
	require.NoError(t, err)
	require.Equal(t, "01020000000000000000000000e420e81416f2d02892ed2bc58e4078c8b39f7f7f", hex.EncodeToString(s.seal(append(begin(nil, nonce{2}), "body"...), 3)))

	require.Equal(t, "fairmatch.a%2Eb.join.2", namespaceOf("a.b").bootstrap(2))
	require.Equal(t, "fairmatch.a.ab0000000000000000000000.2", namespaceOf("a").inbox(token{0xab}, 2))
}

func stream(payloads ...[]byte) []byte {
	var b backlog
	for _, payload := range payloads {
		writePacket(&b, pml.Header{}, payload)
	}
	return b.appendTo(nil, 0, int(b.end))
}

func TestPacketsAreFoundWhereverFramesCutThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 50), 1, 20).Draw(t, "payloads")
		var got [][]byte
		var u unpacker
		for u.rest = range slices.Chunk(stream(want...), rapid.IntRange(1, 200).Draw(t, "frame")) {
			for packet, _ := u.next(); packet != nil; packet, _ = u.next() {
				got = append(got, bytes.Clone(packet[prefixSize:]))
			}
		}
		require.True(t, slices.EqualFunc(want, got, bytes.Equal))
		require.Nil(t, u.partial)
	})
}

// A bench is rank 0 of 3 with no server, which has sent rank 1 one frame. It is
// its own Receiver.
type bench struct {
	*Transport
	pml.Receiver
	bytes int
	left  map[int]error
}

func newBench(t *testing.T) *bench {
	b := &bench{Transport: newTransport(config{size: 3}), left: map[int]error{}}
	var err error
	b.opener, err = newSealer(&b.config, token{})
	require.NoError(t, err)
	p := b.peer(1)
	p.serial, p.window = 1, minWindow
	require.NoError(t, b.Send(1, pml.Header{}, nil))
	p.link.next(nil, 0, 1, maxFrame)
	return b
}

func (b *bench) Deliver(_ int, _ pml.Header, payload []byte) error {
	b.bytes += prefixSize + len(payload)
	return nil
}

func (b *bench) Left(peer int, cause error) { b.left[peer] = cause }

// feed seals a message as a holder of the secret could, and delivers it.
func (b *bench) feed(message []byte) {
	if message = bytes.Clone(message); len(message) >= bodyOffset {
		message = b.opener.seal(message, 0)
	}
	b.receive(&natsgo.Msg{Data: message})
	b.mu.Lock()
	defer b.mu.Unlock()
	for p := b.toDeliver.take(); p != nil; p = b.toDeliver.take() {
		b.serve(b, p)
	}
}

func (f frame) message() []byte { return append(f.begin(nil), f.data...) }

var violations = map[string]frame{
	"never sent":                {src: 1, serial: 2, received: prefixSize + 1},
	"acknowledged":              {src: 1, serial: 2, received: prefixSize, consumed: 1},
	"more than its window":      {src: 1, serial: 2, data: make([]byte, minWindow+1)},
	"a packet of 4294967295":    {src: 1, serial: 2, data: bytes.Repeat([]byte{0xff}, prefixSize)},
	`saying "why"`:              {src: 1, serial: 2, flags: rejectFlag, data: []byte("why")},
	"in the middle of a packet": {src: 1, serial: 2, flags: finFlag, data: stream(nil)[:9]},
}

func TestAPeerThatBreaksTheProtocolIsDroppedAlone(t *testing.T) {
	for want, f := range violations {
		b := newBench(t)
		b.feed(f.message())
		require.ErrorContains(t, b.left[1], want)
		b.feed(frame{src: 2, serial: 1, data: stream(nil)}.message())
		require.Equal(t, prefixSize, b.bytes)
		require.Len(t, b.left, 1)
	}
}

func TestAFalseRankIsIgnored(t *testing.T) {
	b := newBench(t)
	for _, src := range []int{0, 3, -1} {
		b.feed(frame{src: src, serial: 9, flags: finFlag, data: stream(nil)}.message())
	}
	require.Zero(t, b.bytes)
	require.Empty(t, b.left)
}

// FuzzFrames goes behind the seal, through the parser, the link and the unpacker.
func FuzzFrames(f *testing.F) {
	packets := stream([]byte("one"), []byte("two"))
	first := frame{src: 1, serial: 2, pass: 1, gap: 1, data: packets[:40]}.message()
	f.Add(first, frame{src: 1, serial: 3, pass: 1, flags: finFlag, offset: 40, data: packets[40:]}.message())
	for _, bad := range violations {
		f.Add(bad.message(), first)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		b := newBench(t)
		for _, message := range [][]byte{first, second} {
			if len(message) >= bodyOffset && message[0] == version {
				if parsed, ok := parseFrame(nonce(message[1:]), message[bodyOffset:], 3); ok {
					require.Equal(t, message, parsed.message())
				}
			}
			b.receive(&natsgo.Msg{Data: bytes.Clone(message)})
			b.feed(message)
			for _, p := range b.contacts {
				if p.failure == nil {
					p.link.next(nil, 0, 2, maxFrame)
				}
			}
		}
		require.LessOrEqual(t, b.bytes, len(first)+len(second))
		require.Nil(t, b.peers[0])
	})
}

func FuzzNotes(f *testing.F) {
	f.Add((&joinMessage{kind: joinHello, rank: 1, size: 2, from: token{1}, text: "text"}).message()[bodyOffset:])
	f.Fuzz(func(t *testing.T, body []byte) {
		if n, ok := parseJoinMessage(body); ok {
			require.Equal(t, body, n.message()[bodyOffset:])
			require.True(t, 0 <= n.rank && n.rank < n.size && n.size <= maxSize)
		}
	})
}
