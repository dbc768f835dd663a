package nats

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// An end is a link, with the frames on their way from it.
type end struct {
	link
	frames        uint64
	wire          [][]byte
	written, read []byte
}

func (e *end) publish(limit int) {
	if e.due() {
		e.frames++
		e.wire = append(e.wire, e.next(nil, 0, e.frames, limit))
	}
}

// arrive takes the i-th frame on the way from other.
func (e *end) arrive(t require.TestingT, other *end, i int) {
	message := other.wire[i]
	other.wire = slices.Delete(other.wire, i, i+1)
	f, ok := parseFrame(nonce(message[1:]), message[bodyOffset:], 1)
	require.True(t, ok)
	if err := e.accept(&f); err != nil {
		require.ErrorIs(t, err, errStale)
	}
}

func (e *end) take() {
	if data, ok := e.inbox.Pop(); ok {
		e.read = append(e.read, data...)
		e.consume(len(data))
	}
}

func (e *end) tick() {
	if e.frameDue = e.frameDue || e.ackOwed; e.waiting() {
		e.probe()
	}
}

func TestALinkDeliversOnceAndInOrderOverAnyNetwork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.SampledFrom([]int{minWindow, 5000, 3 * blockSize}).Draw(t, "window")
		limit := rapid.SampledFrom([]int{minMaxPayload - frameOverhead, 3000, maxFrame}).Draw(t, "limit")
		mishaps := rapid.IntRange(0, 50).Draw(t, "mishaps in 100")
		source := rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "seed")})
		r := rand.New(source)
		ends := [2]*end{{link: newLink(window)}, {link: newLink(window)}}

		for range 1000 {
			side := r.IntN(2)
			e, other := ends[side], ends[1-side]
			switch step := r.IntN(20); {
			case step == 0:
				data := make([]byte, 1<<r.IntN(14)+r.IntN(9))
				_, _ = source.Read(data)
				e.written = append(e.written, data...)
				e.out.write(data)
			case step < 3:
				e.tick()
			case step < 9:
				e.publish(limit)
			case step < 14:
				e.take()
			case len(other.wire) == 0:
			case r.IntN(100) >= mishaps:
				e.arrive(t, other, 0)
			case step < 18: // lost
				other.wire = other.wire[1:]
			case step == 18: // repeated
				other.wire = append(other.wire, other.wire[0])
			default: // overtaking
				e.arrive(t, other, r.IntN(len(other.wire)))
			}
			require.LessOrEqual(t, int(e.sent-e.cleared)+frameCost*e.inFlight.Len(), window)
		}

		// Once the network heals, everything arrives, and then the end.
		for round := 0; ends[0].waiting() || ends[1].waiting() || !ends[0].finAcked; round++ {
			require.Less(t, round, 10_000, "the link is stuck")
			ends[0].closing = ends[1].out.empty()
			for side, e := range ends {
				e.tick()
				e.publish(limit)
				for len(e.wire) > 0 {
					ends[1-side].arrive(t, e, 0)
				}
				for e.inbox.Len() > 0 {
					e.take()
				}
			}
		}
		ends[1].take()
		require.True(t, ends[1].ended)
		for side, e := range ends {
			require.True(t, bytes.Equal(e.written, ends[1-side].read), "the stream from side %d was changed", side)
			require.Empty(t, e.out.blocks)
		}
	})
}

func TestALinkSendsNoDataBeforeTheHandshakeNorAgainOnATimeout(t *testing.T) {
	a, b := &end{link: newLink(minWindow)}, &end{link: newLink(minWindow)}
	a.out.write([]byte("data"))
	published := func() string {
		a.tick()
		a.publish(100)
		return string(a.wire[len(a.wire)-1][bodyOffset+frameFields:])
	}
	require.Empty(t, published())
	b.arrive(t, a, 0)
	b.publish(100)
	a.arrive(t, b, 0)
	require.Equal(t, "data", published())
	require.Empty(t, published())
}

func TestWindowsStayUnderTheSlowConsumerLimits(t *testing.T) {
	longest := namespaceOf(string(make([]byte, maxJob))).inbox(token{}, maxSize)
	require.LessOrEqual(t, len("MSG  123 123456\r\n\r\n")+len(longest)+frameOverhead, frameCost)
	for size := 1; size <= maxSize; size++ {
		require.GreaterOrEqual(t, windowFor(size), minWindow)
		require.LessOrEqual(t, 2*(size-1)*windowFor(size), 32<<20)
	}
}

func TestALinkAnswersAtOnceOnlyARequestANewGapOrAQuarterOfItsWindowFreed(t *testing.T) {
	type answer struct{ due, owed bool }
	l := newLink(4096)
	answered := func() answer {
		a := answer{l.frameDue, l.ackOwed}
		l.next(nil, 0, 1, 0)
		return a
	}
	arrive := func(f frame) {
		f.serial = l.serial + 1
		require.NoError(t, l.accept(&f))
	}
	arrive(frame{pass: 1})
	require.Zero(t, answered())
	arrive(frame{pass: 1, flags: ackRequestFlag})
	arrive(frame{pass: 1})
	require.Equal(t, answer{due: true}, answered())
	arrive(frame{pass: 1, data: make([]byte, 2000)})
	require.Equal(t, answer{owed: true}, answered())

	arrive(frame{pass: 1, offset: 3000})
	arrive(frame{pass: 1, offset: 3000})
	require.Equal(t, answer{due: true}, answered())
	arrive(frame{pass: 1, offset: 3000})
	require.Zero(t, answered(), "that gap has been reported")

	l.consume(511)
	require.Equal(t, answer{owed: true}, answered())
	l.consume(512)
	require.Equal(t, answer{due: true, owed: true}, answered())
	l.probe()
	l.consume(1)
	require.True(t, answered().due)
	arrive(frame{pass: 2, offset: 2000, flags: finFlag})
	l.consume(512)
	require.False(t, answered().due, "the peer will send no more")
}

func TestTheLastFrameAsksForAnAnswerIfItHasDataOrIsAProbe(t *testing.T) {
	l := newLink(minWindow)
	l.serial, l.closing = 1, true
	l.out.write([]byte("data"))
	next := func() flags { return flags(l.next(nil, 0, 1, 2)[bodyOffset]) }
	require.Equal(t, []flags{0, finFlag | ackRequestFlag, finFlag}, []flags{next(), next(), next()})
	l.probe()
	require.Equal(t, finFlag|ackRequestFlag, next())
}
