package soak

import (
	"math/rand/v2"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

type message struct {
	tag  int
	data []byte // shared, so never written
}

// A stream is what one rank sends to another on one communicator, in order.
type stream []message

// An author makes up the messages of a whole soak.
type author struct {
	*rand.Rand
	noise []byte // each message is a piece of it, from anywhere
	tag   int    // only rises, so that tags are ever new
}

const (
	maxSize = 3 * pml.MaxPayload
	// maxStream is more messages than a source's default reserve holds.
	maxStream = 512
)

func newAuthor(random *rand.Rand) *author {
	a := &author{Rand: random, noise: make([]byte, 2*maxSize)}
	for i := range a.noise {
		a.noise[i] = byte(a.Uint32())
	}
	return a
}

// fork returns a generator for another goroutine.
func (a *author) fork() *rand.Rand { return rand.New(rand.NewPCG(a.Uint64(), a.Uint64())) }

// streams returns those of a round among n ranks, by destination and then source.
// They draw on the same tags, so that wildcards have a choice.
func (a *author) streams(n int) [][]stream {
	all := make([][]stream, n)
	for dst := range all {
		longest := maxStream >> a.IntN(8)
		for range n {
			all[dst] = append(all[dst], a.stream(a.IntN(longest)))
		}
	}
	a.tag = (a.tag + maxStream) % (pml.MaxTag / 2)
	return all
}

func (a *author) stream(length int) (s stream) {
	for len(s) < length {
		tag, size := a.tag+len(s)/2+a.IntN(8), a.size()
		for range 1 + a.IntN(3) { // a persistent send needs messages of one shape
			s = append(s, message{tag, a.noise[a.IntN(maxSize):][:size]})
		}
	}
	return s
}

// size favors small messages, and the sizes at which the protocol changes.
func (a *author) size() int {
	const inEnvelope, eager = 16, 16 << 10
	switch n := a.IntN(1000); {
	case n < 2:
		return pml.MaxPayload + a.IntN(maxSize-pml.MaxPayload)
	case n < 4:
		return pml.MaxPayload - 1 + a.IntN(3)
	case n < 20:
		return eager - 1 + a.IntN(3)
	case n < 50:
		return a.IntN(2 * eager)
	case n < 500:
		return a.IntN(2 * jobtest.TightLimits.EagerBytes)
	}
	return a.IntN(inEnvelope + 2)
}
