//go:build linux

package shm

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/pml"
)

// The tests inside the package start no transport. They drain the rings themselves, and so
// decide what happens in which order.

// ringful is how many empty packets a ring holds on a host of up to four ranks.
const ringful = 2047

func open(t *testing.T, rank, size int, options ...Option) *Transport {
	transport, err := Open(rank, size, append([]Option{WithPeerTimeout(time.Hour), WithoutTicks()}, options...)...)
	require.NoError(t, err)
	t.Cleanup(transport.Kill)
	return transport
}

func introduce(t *testing.T, job ...*Transport) []*Transport {
	var addresses []string
	for _, transport := range job {
		addresses = append(addresses, transport.Addr())
	}
	for _, transport := range job {
		require.NoError(t, transport.SetPeers(addresses, nil))
	}
	return job
}

func newHost(t *testing.T, size int, options ...Option) (job []*Transport) {
	for rank := range size {
		job = append(job, open(t, rank, size, options...))
	}
	return introduce(t, job...)
}

// newPair returns ranks 0 and 1, which have had no contact.
func newPair(t *testing.T, options ...Option) (a, b *Transport) {
	job := newHost(t, 2, options...)
	return job[0], job[1]
}

func pattern(size int) []byte { return bytes.Repeat([]byte("0123456789a"), size/11+1)[:size] }

// send sends a packet of each size, and then spoils its buffer.
func send(t *testing.T, from *Transport, dst int, sizes ...int) {
	for _, size := range sizes {
		payload := pattern(size)
		if err := from.Send(dst, pml.Header{}, payload); err != nil {
			require.NoError(t, err)
		}
		clear(payload)
	}
}

func fillRing(t *testing.T, from *Transport, dst int) { send(t, from, dst, make([]int, ringful)...) }

// A journal is a receiver that notes each packet's source and size, and each departure.
type journal struct {
	events  []string
	refusal error // for any packet that is not empty
}

func (j *journal) Deliver(src int, _ pml.Header, payload []byte) error {
	j.events = append(j.events, fmt.Sprintf("%d: %d", src, len(payload)))
	if len(payload) == 0 {
		return nil
	}
	if !bytes.Equal(payload, pattern(len(payload))) {
		j.events = append(j.events, "which is garbled")
	}
	return j.refusal
}

func (*journal) DeliverFrom(int, pml.Header, int, io.Reader) error { return io.ErrNoProgress }

func (j *journal) Left(peer int, cause error) {
	j.events = append(j.events, fmt.Sprintf("%d left: %v", peer, cause))
}

func drainOnce(t *Transport, all bool) []string {
	var j journal
	t.Shared().Drain(&j, all)
	return j.events
}

// drain drains until nothing is ready.
func drain(t *Transport) (events []string) {
	for range 10 {
		if !t.Shared().Ready() {
			return events
		}
		events = append(events, drainOnce(t, true)...)
	}
	return append(events, "and it is still ready")
}

// rings returns why t's bell has been rung since the last call.
func rings(t *Transport) (why []byte) {
	use(t.home.bell, func(fd int) {
		var b [256]byte
		if n, _ := unix.Read(fd, b[:]); n > 0 {
			why = slices.Clone(b[:n])
		}
	})
	return why
}
