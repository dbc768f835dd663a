package nats_test

import (
	"context"
	"strconv"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/natstest"
	"github.com/fairmatch/fairmatch/pml"
)

// The benchmarks run two ranks and the server in one process. Each case is done
// through pml, and with nats.go alone.

const (
	idleTag, liveTag = 1, 2
	small, large     = 8, 1 << 20
	window           = 64
)

// A side is one rank's part in the cases.
type side interface {
	roundTrip() error
	// stream has rank 0 send a window of messages, and rank 1 acknowledge it.
	stream(count, size int) error
}

type buffers struct {
	rank    int
	out, in []byte
}

func newBuffers(rank int) buffers { return buffers{rank, pattern(large), make([]byte, large)} }

type pmlSide struct {
	buffers
	c        *pml.Comm
	requests [window]*pml.Request
}

func (s *pmlSide) roundTrip() error {
	ctx := context.Background()
	if s.rank == 0 {
		if err := s.c.Send(ctx, 1, liveTag, s.out[:small]); err != nil {
			return err
		}
	}
	if _, err := s.c.Recv(ctx, 1-s.rank, liveTag, s.in[:small]); err != nil || s.rank == 0 {
		return err
	}
	return s.c.Send(ctx, 0, liveTag, s.out[:small])
}

func (s *pmlSide) stream(count, size int) (err error) {
	ctx := context.Background()
	for i := range count {
		if s.rank == 0 {
			s.requests[i], err = s.c.Isend(1, liveTag, s.out[:size])
		} else {
			s.requests[i], err = s.c.Irecv(0, liveTag, s.in[i*size:][:size])
		}
		if err != nil {
			return err
		}
	}
	if err := pml.WaitAll(ctx, s.requests[:count]...); err != nil {
		return err
	}
	if s.rank == 1 {
		return s.c.Send(ctx, 0, idleTag, nil)
	}
	_, err = s.c.Recv(ctx, 1, idleTag, nil)
	return err
}

// A bareSide has no matching, resending or encryption, and uses the message in
// the buffer that nats.go made for it.
type bareSide struct {
	buffers
	conn  *natsgo.Conn
	peer  string
	inbox chan *natsgo.Msg
}

func (s *bareSide) roundTrip() error { return s.exchange(1, small, small) }

func (s *bareSide) stream(count, size int) error { return s.exchange(count, size, 0) }

func (s *bareSide) exchange(count, size, replySize int) error {
	for range count {
		if s.rank == 1 {
			<-s.inbox
		} else if err := s.conn.Publish(s.peer, s.out[:size]); err != nil {
			return err
		}
	}
	if s.rank == 1 {
		return s.conn.Publish(s.peer, s.out[:replySize])
	}
	<-s.inbox
	return nil
}

func pmlSides(b *testing.B, url string) (sides [2]side) {
	for rank, c := range comms(b, join(b, configs(url, 2))) {
		sides[rank] = &pmlSide{buffers: newBuffers(rank), c: c}
	}
	return sides
}

func bareSides(b *testing.B, url string) (sides [2]side) {
	for rank := range sides {
		conn, err := natsgo.Connect(url)
		require.NoError(b, err)
		b.Cleanup(conn.Close)
		s := &bareSide{newBuffers(rank), conn, strconv.Itoa(1 - rank), make(chan *natsgo.Msg, window)}
		_, err = conn.ChanSubscribe(strconv.Itoa(rank), s.inbox)
		require.NoError(b, err)
		require.NoError(b, conn.Flush())
		sides[rank] = s
	}
	return sides
}

// compare reports the time for one message, of which a step has several.
func compare(b *testing.B, messages int, step func(side) error) {
	run := func(name string, open func(*testing.B, string) [2]side) {
		b.Run(name, func(b *testing.B) {
			sides := open(b, natstest.Start(b).URL())
			errs := make(chan error, len(sides))
			b.ReportAllocs()
			b.ResetTimer()
			for _, s := range sides {
				go func() {
					var err error
					for i := 0; i < b.N && err == nil; i++ {
						err = step(s)
					}
					errs <- err
				}()
			}
			for range sides {
				require.NoError(b, <-errs)
			}
			b.StopTimer()
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*messages), "ns/msg")
		})
	}
	run("pml", pmlSides)
	run("bare", bareSides)
}

func BenchmarkLatency(b *testing.B) { compare(b, 2, side.roundTrip) }

func BenchmarkRate(b *testing.B) {
	compare(b, window, func(s side) error { return s.stream(window, small) })
}

func BenchmarkBandwidth(b *testing.B) {
	compare(b, 1, func(s side) error { return s.stream(1, large) })
}
