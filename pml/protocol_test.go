package pml_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

var tinyLimits = pml.Limits{EagerBytes: 64, ReserveBytes: 128, PoolBytes: 64, ReserveEnvelopes: 4, PoolEnvelopes: 2}

// firstPacket starts a send from rank 1 to rank 0, and returns its packet.
func firstPacket(net *steppedNetwork, size int) packet {
	must(net.comms[1].Isend(0, 5, make([]byte, size)))
	for {
		p, _ := net.take(1, 0)
		if _, isMessage := p.header.Tag(); isMessage {
			return p
		}
	}
}

// dataPacket matches a large send from rank 1, and returns the receive and the
// packet that it waits for.
func dataPacket(net *steppedNetwork) (*pml.Request, packet) {
	must(net.comms[1].Isend(0, 5, make([]byte, 1000)))
	r := must(net.comms[0].Irecv(1, 5, make([]byte, 1000)))
	net.flush(1, 0)
	net.flush(0, 1)
	p, _ := net.take(1, 0)
	return r, p
}

func TestAPeerThatBreaksTheProtocolHasFailed(t *testing.T) {
	repeat := func(to pml.Receiver, p packet, times int) (err error) {
		for i := 0; i < times && err == nil; i++ {
			err = to.Deliver(1, p.header, p.payload)
		}
		return err
	}
	for _, tc := range []struct {
		name, want string
		misbehave  func(net *steppedNetwork, to pml.Receiver) error
	}{
		{"a header of zeros", "a packet of unknown kind", func(_ *steppedNetwork, to pml.Receiver) error {
			return to.Deliver(1, pml.Header{}, nil)
		}},
		{"too many envelopes", "more than its share", func(net *steppedNetwork, to pml.Receiver) error {
			return repeat(to, firstPacket(net, 0), 7)
		}},
		{"too many announcements", "more than its share", func(net *steppedNetwork, to pml.Receiver) error {
			return repeat(to, firstPacket(net, 1000), 7)
		}},
		{"too many bytes", "more than its share", func(net *steppedNetwork, to pml.Receiver) error {
			return repeat(to, firstPacket(net, 64), 4)
		}},
		{"an eager message over the limit", "65 bytes", func(net *steppedNetwork, to pml.Receiver) error {
			return to.Deliver(1, firstPacket(net, 64).header, make([]byte, 65))
		}},
		{"a packet over the limit", "a packet of 262145 bytes", func(net *steppedNetwork, to pml.Receiver) error {
			return to.DeliverFrom(1, firstPacket(net, 64).header, pml.MaxPayload+1, nil)
		}},
		{"a packet of negative length", "a packet of -1 bytes", func(net *steppedNetwork, to pml.Receiver) error {
			return to.DeliverFrom(1, firstPacket(net, 64).header, -1, nil)
		}},
		{"an eager message that is cut off", "cut off: unexpected EOF", func(net *steppedNetwork, to pml.Receiver) error {
			return to.DeliverFrom(1, firstPacket(net, 64).header, 64, bytes.NewReader(make([]byte, 63)))
		}},
		{"data that is cut off", "cut off: unexpected EOF", func(net *steppedNetwork, to pml.Receiver) error {
			r, p := dataPacket(net)
			_ = to.DeliverFrom(1, p.header, len(p.payload), bytes.NewReader(p.payload[1:]))
			_, _, err := r.Test()
			return err
		}},
		{"data twice", "not asked for", func(net *steppedNetwork, to pml.Receiver) error {
			_, p := dataPacket(net)
			return repeat(to, p, 2)
		}},
		{"more data than the buffer holds", "not asked for", func(net *steppedNetwork, to pml.Receiver) error {
			_, p := dataPacket(net)
			return to.Deliver(1, p.header, make([]byte, 1001))
		}},
		{"a message pulled twice", "never offered", func(net *steppedNetwork, to pml.Receiver) error {
			must(net.comms[0].Isend(1, 5, make([]byte, 1000)))
			net.run(net.step)
			must(net.comms[1].Irecv(0, 5, make([]byte, 1000)))
			pull, _ := net.take(1, 0)
			return repeat(to, pull, 2)
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			net := newSteppedNetwork(t, 3, pml.WithLimits(tinyLimits))
			c := net.comms
			directed, wildcard := must(c[0].Irecv(1, 9, nil)), must(c[0].Irecv(pml.AnySource, 9, nil))
			require.ErrorContains(t, tc.misbehave(net, net.ranks[0]), tc.want)

			_, _, err := directed.Test()
			jobtest.RequireLeft(t, err, 1)
			require.ErrorContains(t, err, tc.want)
			jobtest.RequireLeft(t, net.ranks[0].Deliver(1, pml.Header{}, nil), 1)
			requireWithinBudget(t, c[0].Endpoint().Snapshot(), 1)

			must(c[2].Isend(0, 9, nil))
			net.flush(2, 0)
			require.True(t, isDone(wildcard))
			require.Equal(t, 2, must(wildcard.Wait(t.Context())).Source)
		})
	}
}

func TestAPacketFromNoPeerIsRefused(t *testing.T) {
	net := newSteppedNetwork(t, 2)
	eager := firstPacket(net, 8)
	_, data := dataPacket(net)
	to := net.ranks[0]
	for _, src := range []int{-1, 2, 0} {
		for _, h := range []pml.Header{eager.header, data.header, {}} {
			require.Error(t, to.Deliver(src, h, nil), "from rank %d", src)
			require.Error(t, to.DeliverFrom(src, h, 0, bytes.NewReader(nil)), "from rank %d", src)
		}
		to.Left(src, io.EOF)
	}
	gone, _ := net.comms[0].Departed()
	require.Empty(t, gone)
	require.Empty(t, net.comms[0].Snapshot().Unexpected)
}

func TestAnAbsurdSizeIsNotAllocated(t *testing.T) {
	// Find the size in an announcement by changing it, and make it huge.
	announce := func(size int) (*steppedNetwork, []byte) {
		net := newSteppedNetwork(t, 2)
		return net, firstPacket(net, size).header.Append(nil)
	}
	net, header := announce(large)
	_, other := announce(large + 1)
	at := 0
	for header[at] == other[at] {
		at++
	}
	header[at+6] = 0x7f
	if net.ranks[0].Deliver(1, pml.ParseHeader(header), nil) == nil {
		require.NotPanics(t, func() {
			_, _, err := pml.RecvNew[byte](t.Context(), net.comms[0], 1, 5)
			require.Error(t, err)
		})
	}
}

func TestAHeaderSurvivesTheWireAndShowsEachMessageOnce(t *testing.T) {
	net := newSteppedNetwork(t, 2, pml.WithLimits(tinyLimits))
	var tags []int
	for _, r := range net.ranks {
		r.onSend = func(p packet) error {
			wire := p.header.Append([]byte("x"))[1:]
			require.Len(t, wire, pml.HeaderSize)
			require.Equal(t, p.header, pml.ParseHeader(wire))
			if tag, isMessage := p.header.Tag(); isMessage {
				tags = append(tags, tag)
			} else {
				require.Zero(t, tag)
			}
			return nil
		}
		must(net.comms[r.rank].Ibarrier())
	}
	want := []int{0, 1, pml.MaxTag, 3, 4, 5, 6, 7}
	for i, tag := range want {
		buf := make([]byte, []int{0, 64, 3 * pml.MaxPayload}[i%3])
		must(net.comms[1].Isend(0, tag, buf))
		must(net.comms[0].Irecv(1, tag, slices.Clone(buf)))
	}
	net.run(net.step)
	require.Equal(t, want, tags)
}

func TestASendThatTheTransportRefusesNamesThePeer(t *testing.T) {
	for _, cause := range []error{errors.New("no route"), pml.ErrClosed} {
		net := newSteppedNetwork(t, 2)
		c := net.comms[1]
		streaming := must(c.Isend(0, 5, make([]byte, 2*pml.MaxPayload)))
		must(net.comms[0].Irecv(1, 5, make([]byte, 2*pml.MaxPayload)))
		net.flush(1, 0)
		net.ranks[1].onSend = func(packet) error { return cause }
		net.flush(0, 1)

		persistent := must(c.SendInit(0, 5, nil))
		require.NoError(t, persistent.Start())
		for _, err := range []error{
			errOf(streaming.Wait(t.Context())), errOf(persistent.Wait(t.Context())),
			c.Send(t.Context(), 0, 5, nil), c.Ssend(t.Context(), 0, 5, nil), errOf(c.Isend(0, 5, nil)),
			errOf(c.Sendrecv(t.Context(), 0, 5, nil, pml.AnySource, 5, nil)),
		} {
			require.NotErrorIs(t, err, pml.ErrClosed, "that would mean this rank")
			if jobtest.RequireLeft(t, err, 0); errors.Is(cause, pml.ErrClosed) {
				require.ErrorContains(t, err, "rank 0 has closed")
			} else {
				require.ErrorIs(t, err, cause)
			}
		}
		require.Empty(t, c.Snapshot().Posted, "Sendrecv left its receive behind")
	}
}

// converse has three ranks use every kind of packet, and returns their requests.
// Whatever fails is passed over.
func converse(net *steppedNetwork, step func(src, dst int) bool) (requests []*pml.Request) {
	keep := func(r *pml.Request, _ error) { requests = append(requests, r) }
	comms := slices.Clone(net.comms)
	for round := range 3 {
		for _, c := range comms {
			for peer := range 3 {
				for tag, size := range []int{0, 64, 1000, 64, 64, 8, 300} {
					keep(c.Isend(peer, tag, make([]byte, size)))
					if round < 2 {
						keep(c.Irecv([]int{peer, pml.AnySource}[round], tag, make([]byte, 500)))
					}
				}
			}
			keep(c.Ibarrier())
		}
		net.run(step)
		for rank, world := range net.comms {
			_, _ = comms[rank].Free()
			child, r, err := world.Isplit(0, -rank, nil)
			if keep(r, err); err == nil {
				comms[rank] = child
			}
		}
		net.run(step)
	}
	return requests
}

// tamper runs a conversation in which one rank's packets are spoilt as the
// script says, and requires the others to come through it. A step of the script
// is 3 bytes: the packets to let by, what to do to the next, and a value.
func tamper(t *testing.T, liar int, script []byte) {
	net := newSteppedNetwork(t, 3, pml.WithLimits(tinyLimits))
	passed := 0
	requests := converse(net, func(src, dst int) bool {
		if src != liar || len(script) < 3 {
			return net.step(src, dst)
		}
		p, ok := net.take(src, dst)
		if !ok {
			return false
		}
		header, times := p.header.Append(nil), 1
		if passed++; passed > int(script[0]) {
			what, value := int(script[1])%(pml.HeaderSize+4), script[2]
			passed, script = 0, script[3:]
			switch what - pml.HeaderSize {
			case 0:
				times = int(value) % 4
			case 1:
				p.payload = append(p.payload, make([]byte, 256)...)[:value]
			case 2:
				if len(p.payload) > 0 {
					p.payload[int(value>>4)%len(p.payload)] = value & 15
				}
			case 3: // any header at all
				script = script[copy(header, script):]
			default:
				header[what] = value
			}
		}
		for range times {
			_ = net.ranks[dst].DeliverFrom(src, pml.ParseHeader(header), len(p.payload), bytes.NewReader(p.payload))
		}
		return true
	})

	for rank, c := range net.comms {
		if rank != liar {
			requireWithinBudget(t, c.Endpoint().Snapshot(), 3)
			gone, _ := c.Departed()
			require.False(t, slices.ContainsFunc(gone, func(e *pml.PeerError) bool { return e.Rank == rank }))
		}
		require.NoError(t, c.Endpoint().Close())
	}
	done, _ := pml.TestAll(requests...)
	require.True(t, done, "Close left a request active")
}

func FuzzDeliver(f *testing.F) {
	f.Add(uint8(0), []byte{})
	f.Add(uint8(1), append([]byte{3, pml.HeaderSize + 3, 0}, bytes.Repeat([]byte{0xff}, pml.HeaderSize)...))
	f.Fuzz(func(t *testing.T, liar uint8, script []byte) { tamper(t, int(liar%3), script) })
}

func TestSpoiltPacketsNeverPanic(t *testing.T) {
	seeds := uint64(200)
	if jobtest.Race() {
		seeds = 30
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		var script []byte
		for range 3 {
			script = append(script, byte(random.IntN(60)), byte(random.Uint32()), byte(random.Uint32()))
			if random.IntN(2) == 0 {
				script[len(script)-1] %= 10 // small values make other packets that are nearly valid
			}
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { tamper(t, int(seed%3), script) })
	}
}

func startSplit(net *steppedNetwork, colors []int) (c []*pml.Comm, created []*pml.Request) {
	c, created = make([]*pml.Comm, len(colors)), make([]*pml.Request, len(colors))
	for rank, color := range colors {
		c[rank], created[rank], _ = net.comms[rank].Isplit(color, -rank, nil)
	}
	return c, created
}

// splitAllButTheEnd splits three ranks, of which rank 2 has yet to get the last packet, from rank 0.
func splitAllButTheEnd(net *steppedNetwork, colors []int) (c []*pml.Comm, created []*pml.Request) {
	c, created = startSplit(net, colors)
	net.run(func(src, dst int) bool { return (src != 0 || dst != 2) && net.step(src, dst) })
	net.step(0, 2) // the greeting
	net.step(0, 2) // the verdict
	net.flush(2, 0)
	net.flush(0, 1)
	return c, created
}

func TestASplitThatMakesNoSenseIsAnError(t *testing.T) {
	for name, spoil := range map[string]func(verdict []byte) []byte{
		"empty":             func([]byte) []byte { return nil },
		"cut in a group":    func(v []byte) []byte { return v[:len(v)-1] },
		"without this rank": func(v []byte) []byte { return v[:8] },
		"with a bad rank":   func(v []byte) []byte { v[len(v)-3] = 100; return v },
	} {
		net := newSteppedNetwork(t, 2)
		c, created := startSplit(net, []int{0, 0})
		net.flush(1, 0)
		net.step(0, 1) // the greeting
		p, _ := net.take(0, 1)
		require.NoError(t, net.ranks[1].Deliver(0, p.header, spoil(p.payload)))
		_, _, err := created[1].Test()
		require.ErrorContains(t, err, "makes no sense", name)
		require.ErrorContains(t, c[1].Send(t.Context(), 0, 0, nil), "makes no sense", name)
	}
}

func TestAStrangersPacketNeverEntersACommunicator(t *testing.T) {
	for name, start := range map[string]func(c *pml.Comm){
		"a message": func(c *pml.Comm) { must(c.Isend(0, 5, nil)) },
		"a barrier": func(c *pml.Comm) { must(c.Ibarrier()) },
	} {
		for _, early := range []bool{false, true} {
			// Ranks 0 and 2 are ranks 1 and 0 of a communicator, and rank 1 forges.
			net := newSteppedNetwork(t, 3)
			c, _ := splitAllButTheEnd(net, []int{0, 1, 0})
			start(c[0])
			link := net.queues[[2]int{0, 2}]
			forged := link[len(link)-1]
			net.queues[[2]int{0, 2}] = link[:len(link)-1]
			if early {
				_ = net.ranks[2].Deliver(1, forged.header, forged.payload)
				net.flush(0, 2)
			} else {
				net.flush(0, 2)
				require.ErrorContains(t, net.ranks[2].Deliver(1, forged.header, forged.payload), "does not belong to", name)
			}
			require.Zero(t, c[2].Endpoint().Snapshot().Envelopes, name)
			require.False(t, isDone(must(c[2].Ibarrier())), name)
		}
	}
}
