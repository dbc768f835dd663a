package transporttest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// underRace has the longest tests do less, since the race detector slows them tenfold.
var underRace bool

// A variant is the example's transport, with some of its methods replaced. It
// also stands between that transport and its Receiver.
type variant struct {
	pml.Transport
	receiver pml.Receiver
	peers    []*variant
	started  chan struct{}
	over     <-chan struct{} // closed when the test ends
	closed   atomic.Bool
	unread   atomic.Int64 // bytes

	send    func(dst int, h pml.Header, payload []byte) error
	close   func() error
	deliver func(src int, h pml.Header, payload []byte) error
	left    func(peer int, cause error)
}

func (v *variant) Start(r pml.Receiver) error {
	v.receiver = r
	close(v.started)
	return v.Transport.Start(v)
}

func (v *variant) Send(dst int, h pml.Header, payload []byte) error { return v.send(dst, h, payload) }
func (v *variant) Close() error                                     { return v.close() }
func (v *variant) Left(peer int, cause error)                       { v.left(peer, cause) }

func (v *variant) Deliver(src int, h pml.Header, payload []byte) error {
	return v.deliver(src, h, payload)
}

func (v *variant) DeliverFrom(int, pml.Header, int, io.Reader) error { panic("inbox never calls it") }

func (v *variant) hasStarted() bool {
	select {
	case <-v.started:
		return true
	default:
		return false
	}
}

// pause waits for a second, and reports whether the test is over.
func (v *variant) pause() (over bool) {
	select {
	case <-time.After(time.Second):
		return false
	case <-v.over:
		return true
	}
}

// verify runs the checks in virtual time, so a hang costs nothing.
func verify(t *testing.T, change func(*variant) pml.Transport) (err error) {
	synctest.Test(t, func(*testing.T) {
		over := make(chan struct{})
		err = transporttest.Verify(func(n int) ([]pml.Transport, error) {
			transports, _ := newJob(n)
			peers := make([]*variant, n)
			for rank, inner := range transports {
				v := &variant{Transport: inner, peers: peers, started: make(chan struct{}), over: over, send: inner.Send, close: inner.Close}
				v.deliver = func(src int, h pml.Header, payload []byte) error { return v.receiver.Deliver(src, h, payload) }
				v.left = func(peer int, cause error) { v.receiver.Left(peer, cause) }
				peers[rank], transports[rank] = v, change(v)
			}
			return transports, nil
		})
		close(over)
		time.Sleep(time.Minute) // let what was abandoned run out
	})
	return err
}

// onNth calls fault in place of the nth delivery at each rank.
func onNth(v *variant, n int, fault func(deliver func() error) error) {
	deliver := v.deliver
	v.deliver = func(src int, h pml.Header, payload []byte) error {
		call := func() error { return deliver(src, h, payload) }
		if n--; n == 0 {
			return fault(call)
		}
		return call()
	}
}

func TestRejectsATransportThat(t *testing.T) {
	for i, tc := range []struct {
		name, want string
		change     func(v *variant)
	}{
		{"reorders two packets", "out of order", func(v *variant) {
			var held func() error
			onNth(v, 200, func(deliver func() error) error { held = deliver; return nil })
			onNth(v, 1000, func(deliver func() error) error { return errors.Join(deliver(), held()) })
		}},
		{"lets small packets overtake large ones", "out of order", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if len(payload) < pml.MaxPayload {
					return v.Transport.Send(dst, h, payload)
				}
				payload = bytes.Clone(payload)
				time.AfterFunc(time.Microsecond, func() { _ = v.Transport.Send(dst, h, payload) })
				return nil
			}
		}},
		{"drops a packet", "has not been delivered", func(v *variant) {
			onNth(v, 700, func(func() error) error { return nil })
		}},
		{"drops empty packets", "has not been delivered", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if len(payload) == 0 {
					return nil
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"drops what comes before Start", "before Start: after 30s, a packet", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if !v.peers[dst].hasStarted() {
					return nil
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"duplicates a packet", "twice", func(v *variant) {
			onNth(v, 700, func(deliver func() error) error { return errors.Join(deliver(), deliver()) })
		}},
		{"keeps the caller's buffer", "keep the caller's buffer", func(v *variant) {
			// Only until the next Send, which hides it from the race detector.
			var late func() error
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if len(payload) == 64 {
					late = func() error { return v.Transport.Send(dst, h, payload) }
					return nil
				}
				if len(payload) == 65 {
					_ = late()
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"writes to the caller's buffer", "Send changed the payload", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				defer clear(payload)
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"cuts the largest packets short", "delivered with 262143 bytes", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				return v.Transport.Send(dst, h, payload[:min(len(payload), pml.MaxPayload-1)])
			}
		}},
		{"loses a bit of the header", "a header that was not sent", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				b := h.Append(nil)
				b[pml.HeaderSize-1] &= 0x7f
				return v.Transport.Send(dst, pml.ParseHeader(b), payload)
			}
		}},
		{"names the wrong source", "which is not a peer", func(v *variant) {
			v.deliver = func(_ int, h pml.Header, payload []byte) error { return v.receiver.Deliver(v.Rank(), h, payload) }
		}},
		{"gives a reader that ends early", "cut off", func(v *variant) {
			v.deliver = func(src int, h pml.Header, payload []byte) error {
				return v.receiver.DeliverFrom(src, h, len(payload), bytes.NewReader(payload[:len(payload)/2]))
			}
		}},
		{"fails a Send when its queue is full", "though neither had left", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if !v.peers[dst].hasStarted() {
					return errors.New("queue full")
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"waits in Send for the peer to start", "Send from rank 1 to rank 0 has not returned", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				select {
				case <-v.peers[dst].started:
				case <-v.over:
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"waits in Send for the peer to read", "not reading: after 30s, Send from rank 0 to rank 1 has not returned", func(v *variant) {
			deliver := v.deliver
			v.deliver = func(src int, h pml.Header, payload []byte) error {
				v.unread.Add(-int64(len(payload)))
				return deliver(src, h, payload)
			}
			v.send = func(dst int, h pml.Header, payload []byte) error {
				for to := v.peers[dst]; to.hasStarted() && to.unread.Load() > 8<<20; {
					if v.pause() {
						return pml.ErrClosed
					}
				}
				v.peers[dst].unread.Add(int64(len(payload)))
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"makes Send wait for the Receiver to return", "sends from the Receiver: after 30s, Send from", func(v *variant) {
			var delivering atomic.Bool
			deliver := v.deliver
			v.deliver = func(src int, h pml.Header, payload []byte) error {
				delivering.Store(true)
				defer delivering.Store(false)
				return deliver(src, h, payload)
			}
			v.send = func(dst int, h pml.Header, payload []byte) error {
				for delivering.Load() && v.Size() == 3 {
					if v.pause() {
						return pml.ErrClosed
					}
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"stops for all sources when one is refused", "refused: after 30s, a packet from rank 2", func(v *variant) {
			var err error
			v.deliver = func(src int, h pml.Header, payload []byte) error {
				if err == nil {
					err = v.receiver.Deliver(src, h, payload)
				}
				return err
			}
		}},
		{"never calls Left", "Left has not told rank 0", func(v *variant) { v.left = func(int, error) {} }},
		{"calls Left only for ranks that it has heard from", "Left has not told rank 1", func(v *variant) {
			heard, deliver := map[int]bool{}, v.deliver
			v.deliver = func(src int, h pml.Header, payload []byte) error { heard[src] = true; return deliver(src, h, payload) }
			v.left = func(peer int, cause error) {
				if heard[peer] {
					v.receiver.Left(peer, cause)
				}
			}
		}},
		{"reports a close as a failure", "had closed in order", func(v *variant) {
			v.left = func(peer int, _ error) { v.receiver.Left(peer, io.EOF) }
		}},
		{"reports a living peer", "which it was not", func(v *variant) {
			onNth(v, 700, func(deliver func() error) error { v.receiver.Left((v.Rank()+1)%v.Size(), nil); return deliver() })
		}},
		{"drops at Close what it has not sent", "which Send had accepted before Close", func(v *variant) {
			deliver := v.deliver
			v.deliver = func(src int, h pml.Header, payload []byte) error {
				if time.Sleep(time.Microsecond); v.peers[src].closed.Load() {
					return nil
				}
				return deliver(src, h, payload)
			}
			v.close = func() error { v.closed.Store(true); return v.Transport.Close() }
		}},
		{"delivers after Left", "after Left had reported its source", func(v *variant) {
			v.close = func() error { v.closed.Store(true); return v.Transport.Close() }
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if v.closed.Load() {
					return v.peers[dst].receiver.Deliver(v.Rank(), h, payload)
				}
				return v.Transport.Send(dst, h, payload)
			}
		}},
		{"does not wrap ErrClosed", "does not wrap ErrClosed", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if v.Transport.Send(dst, h, payload) != nil {
					return io.ErrClosedPipe
				}
				return nil
			}
		}},
		{"delivers after Close", "given a packet after Close had returned", func(v *variant) {
			v.send = func(dst int, h pml.Header, payload []byte) error {
				if v.Transport.Send(dst, h, payload) != nil {
					return v.peers[dst].receiver.Deliver(v.Rank(), h, payload)
				}
				return nil
			}
		}},
		{"does not wait at Close for a delivery", "after Close had returned", func(v *variant) {
			v.close = func() error {
				go func() { _ = v.Transport.Close() }()
				time.Sleep(time.Millisecond)
				return nil
			}
		}},
		{"hangs in Close", "Close of rank 0 has not returned", func(v *variant) {
			v.close = func() error { <-v.over; return v.Transport.Close() }
		}},
		{"leaves a goroutine", "goroutines remain after Close", func(v *variant) { go func() { <-v.over }() }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if underRace && i >= 7 {
				t.Skip("the first few are enough to find a race in the kit itself")
			}
			require.ErrorContains(t, verify(t, func(v *variant) pml.Transport { tc.change(v); return v }), tc.want)
		})
	}
}

// A poller holds deliveries from when it is polled until it rests or, if it is
// sound, until a moment has passed.
type poller struct {
	*variant
	mu    sync.Mutex
	until time.Time
	hold  time.Duration
}

func newPoller(hold time.Duration) func(*variant) pml.Transport {
	return func(v *variant) pml.Transport {
		p := &poller{variant: v, hold: hold}
		v.deliver = func(src int, h pml.Header, payload []byte) error {
			for p.polled() {
				time.Sleep(time.Second)
			}
			return v.receiver.DeliverFrom(src, h, len(payload), bytes.NewReader(payload))
		}
		v.close = func() error { p.Rest(); return v.Transport.Close() }
		return p
	}
}

func (p *poller) Poll() { p.holdUntil(time.Now().Add(p.hold)) }
func (p *poller) Rest() { p.holdUntil(time.Time{}) }

func (p *poller) holdUntil(t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until = t
}

func (p *poller) polled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.until)
}

func TestAPollerMustMovePacketsWhenPollingStops(t *testing.T) {
	require.NoError(t, verify(t, newPoller(time.Millisecond)))
	require.ErrorContains(t, verify(t, newPoller(time.Hour)), "polling: after 30s, a packet")
}

func TestAcceptsDeliveryByDirectCall(t *testing.T) {
	require.NoError(t, verify(t, func(v *variant) pml.Transport {
		// Rank 0 of a pair calls its peer directly, unless that would overtake.
		deliver := v.deliver
		v.deliver = func(src int, h pml.Header, payload []byte) error {
			defer v.unread.Add(-1)
			return deliver(src, h, payload)
		}
		v.send = func(dst int, h pml.Header, payload []byte) error {
			to := v.peers[dst]
			if v.Size() == 2 && v.Rank() == 0 && to.hasStarted() && to.unread.Load() == 0 {
				return to.receiver.Deliver(v.Rank(), h, payload)
			}
			to.unread.Add(1)
			return v.Transport.Send(dst, h, payload)
		}
		return v
	}))
}

func TestRejectsABadJob(t *testing.T) {
	for want, newJob := range map[string]func(int) ([]pml.Transport, error){
		"make a job of 1: no ports":                    func(int) ([]pml.Transport, error) { return nil, errors.New("no ports") },
		"a job of 1 has 0 transports":                  func(n int) ([]pml.Transport, error) { return make([]pml.Transport, n), nil },
		"transport 0 of 1 says that it is rank 0 of 2": func(int) ([]pml.Transport, error) { job, err := newJob(2); return job[:1], err },
	} {
		require.ErrorContains(t, transporttest.Verify(newJob), want)
	}
}

type fatalRecorder struct {
	testing.TB
	message string
}

func (r *fatalRecorder) Fatal(args ...any) { r.message = fmt.Sprint(args...) }

func TestCheckFailsTheTest(t *testing.T) {
	r := &fatalRecorder{TB: t}
	transporttest.Check(r, func(int) ([]pml.Transport, error) { return nil, errors.New("no ports") })
	require.Equal(t, "transporttest: a job of one: make a job of 1: no ports", r.message)
}
