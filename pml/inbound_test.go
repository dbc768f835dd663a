package pml

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// byEachWayIn runs a test for each way in which a transport can hand over a packet of rank 2's.
func byEachWayIn(t *testing.T, name string, test func(t *testing.T, s *spy, give func(wire.Header, string) error), options ...Option) {
	for way, give := range map[string]func(s *spy, h Header, payload string) error{
		"Deliver": func(s *spy, h Header, payload string) error { return s.Deliver(farRank, h, []byte(payload)) },
		"DeliverFrom": func(s *spy, h Header, payload string) error {
			return s.DeliverFrom(farRank, h, len(payload), strings.NewReader(payload))
		},
		"an inbox": func(s *spy, h Header, payload string) error {
			s.ep.lock()
			defer s.ep.unlock()
			b := []byte(payload)
			defer clear(b) // which is the inbox's again
			return (*sink)(s.ep).Deliver(farRank, h, b)
		},
	} {
		withSpy(t, name+" by "+way, func(t *testing.T, s *spy) {
			test(t, s, func(h wire.Header, payload string) error { return give(s, Header(h), payload) })
		}, options...)
	}
}

func TestEachWayInTakesAMessageWhole(t *testing.T) {
	byEachWayIn(t, "eager", func(t *testing.T, s *spy, give func(wire.Header, string) error) {
		for _, size := range []int{0, 1, 16, 17, 33, MaxPayload} {
			message := strings.Repeat("ab", size)[:size]
			s.isend(nearRank, 0, 0) // so that the packet is not from the last peer
			require.NoError(t, give(wire.Eager(0, 7), message))
			data, st, err := RecvNew[byte](t.Context(), s.c, AnySource, AnyTag)
			require.Equal(t, []any{true, Status{2, 7, size}, nil}, []any{message == string(data), st, err})
		}
	}, WithLimits(Limits{EagerBytes: MaxPayload}))
	byEachWayIn(t, "in fragments", func(t *testing.T, s *spy, give func(wire.Header, string) error) {
		buf := make([]byte, 4*261_120+2)
		r := s.started(s.c.Irecv(farRank, 7, buf))
		require.NoError(t, give(wire.RTS(0, wire.Envelope{Tag: 7, Size: len(buf)}, 1), ""))
		for _, letter := range []string{"a", "b", "c", "d"} {
			require.NoError(t, give(wire.Fragment(1), strings.Repeat(letter, 261_120)))
		}
		s.expect("to 2: CTS 1 for 1044482 by 261120", "to 2: ack of 1044480")
		require.NoError(t, give(wire.Fragment(1), "yz"))
		require.Equal(t, []string{"{2 7 1044482}", "a", "dyz"}, []string{s.outcome(r), string(buf[:1]), string(buf[len(buf)-3:])})
	})
}

func TestEachWayInRefusesWhatIsNotWanted(t *testing.T) {
	for want, p := range map[string]spyPacket{
		"2 bytes of message 9, which were not asked for":   {wire.Fragment(9), "ab"},
		"an eager message of 3 bytes, over the limit of 2": {wire.Eager(0, 7), "abc"},
		"a message with tag -1":                            {wire.Eager(0, -1), ""},
	} {
		want = "it broke the protocol: it sent " + want
		byEachWayIn(t, "a violation", func(t *testing.T, _ *spy, give func(wire.Header, string) error) {
			require.EqualError(t, give(p.header, p.payload), want)
			for _, h := range []wire.Header{wire.Eager(0, 7), wire.Fragment(9)} {
				require.EqualError(t, give(h, ""), "rank 2 has failed: "+want)
			}
		}, WithLimits(Limits{EagerBytes: 2}))
	}
	byEachWayIn(t, "after Close", func(t *testing.T, s *spy, give func(wire.Header, string) error) {
		require.NoError(t, s.ep.Close())
		for _, h := range []wire.Header{wire.Eager(0, 7), wire.Fragment(9)} {
			require.EqualError(t, give(h, ""), "this rank is closed")
		}
	})
	byEachWayIn(t, "other limits", func(t *testing.T, _ *spy, give func(wire.Header, string) error) {
		require.NoError(t, give(wire.Hello{EagerBytes: 16384, ReserveBytes: 65536, ReserveEnvelopes: 256}.Header(), ""))
		require.EqualError(t, give(wire.Hello{EagerBytes: 1, ReserveBytes: 2, ReserveEnvelopes: 3}.Header(), ""), "its limits differ: "+
			"EagerBytes, ReserveBytes and ReserveEnvelopes are 1, 2 and 3 there, and 16384, 65536 and 256 here; give every rank the same")
	})
}

func TestATransportIsToldWhyItsPacketWasRefused(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		require.EqualError(t, s.Deliver(4, Header{}, nil), "packet from bad rank 4: want 0 to 3, other than this rank, 0")
		s.announce(farRank, 7, 6, "")
		r := s.irecv(farRank, 7, 6)
		const cut = "its message was cut off: unexpected EOF"
		require.EqualError(t, s.DeliverFrom(farRank, Header(wire.Fragment(7)), 6, strings.NewReader("abc")), cut)
		require.Equal(t, "recv from rank 2, tag 7: rank 2 has failed: "+cut, s.outcome(r))
	})
}

func TestAnInboxReportsADeparture(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		r := s.irecv(nearRank, 7, 0)
		s.ep.lock()
		(*sink)(s.ep).Left(nearRank, io.EOF)
		s.ep.unlock()
		require.Equal(t, "recv from rank 1, tag 7: rank 1 has failed: EOF", s.outcome(r))
	})
}

func TestAPeerThatGivesTwoMessagesOneNumberHasFailed(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.announce(farRank, 7, 6, "")
		s.announce(farRank, 7, 6, "")
		for _, r := range []*Request{s.irecv(farRank, 7, 6), s.irecv(farRank, 7, 6)} {
			require.Equal(t, "recv from rank 2, tag 7: rank 2 has failed: it broke the protocol: it sent two messages as number 7", s.outcome(r))
		}
		s.expect("to 2: CTS 7 for 6 by 261120")
	})
}

func TestOnlyANoteIsPassedOnAsOne(t *testing.T) {
	withSpy(t, "", func(_ *testing.T, s *spy) {
		s.ep.sight.onNote = func(from int, note []byte) { s.note("from %d: %s", from, note) }
		s.deliver(farRank, wire.Ack(1), "an ack")
		s.deliver(farRank, wire.Closing(), "a farewell")
		s.deliver(farRank, wire.Note(), "a note")
		s.expect("from 2: a note")
	})
}

func TestARejectionFailsOnlyASendThatWaitsForItsReceive(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		waiting, moving := s.issend(farRank, 1, 20), s.issend(farRank, 2, 20)
		s.deliver(farRank, wire.CTS(2, 18, 1), "")
		for id := range uint32(4) {
			s.deliver(farRank, wire.Reject(id), "")
		}
		require.Equal(t, "synchronous send to rank 2, tag 1: communicator is closed at the receiver: it was freed there", s.outcome(waiting))
		require.Contains(t, s.outcome(moving), "16 of 18 bytes have moved")
		s.deliver(farRank, wire.Ack(2), "")
		require.Equal(t, "{-1 -1 0}", s.outcome(moving))
	})
}

func TestARestartedRequestCountsItsBytesAfresh(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		r := s.started(s.c.RecvInit(farRank, 7, make([]byte, 6)))
		for range 2 {
			s.announce(farRank, 7, 6, "")
			require.NoError(t, r.Start())
			require.Contains(t, s.outcome(r), " 0 of 6 bytes have moved")
			s.deliver(farRank, wire.Fragment(7), "abcdef")
			require.Equal(t, "{2 7 6}", s.outcome(r))
		}
	})
}

// In each case a send begins while the transport has a packet that it has not yet passed on.
func TestANewSendOvertakesNeitherAHelloNorAHeldSend(t *testing.T) {
	for name, tc := range map[string]struct {
		dst   int
		first func(s *spy, arm func())
		want  []string
	}{
		"a hello": {newRank, func(s *spy, arm func()) { arm(); s.irecv(newRank, 0, 0) }, []string{"to 3: hello", "to 3: eager with tag 9"}},
		"a held send": {farRank, func(s *spy, arm func()) {
			for tag := range 3 {
				s.isend(farRank, tag, 0)
			}
			arm()
			s.deliver(farRank, wire.Credit{Envelopes: 2}.Header(), "")
		}, []string{"to 2: eager with tag 2", "to 2: eager with tag 9"}},
		"but it need not wait for a CTS": {newRank, func(s *spy, arm func()) {
			s.irecv(AnySource, 7, 0)
			s.onSend = func(wire.Header) error { arm(); return nil }
			s.announce(newRank, 7, 0, "")
		}, []string{"to 3: hello", "to 3: eager with tag 9", "to 3: CTS 7 for 0 by 0", "to 3: credit"}},
	} {
		for _, persistent := range []bool{false, true} {
			withSpy(t, name, func(t *testing.T, s *spy) {
				tc.first(s, func() {
					s.noted()
					s.onSend = func(wire.Header) error {
						if s.onSend = func(wire.Header) error { return nil }; persistent {
							return s.started(s.c.SendInit(tc.dst, 9, nil)).Start()
						}
						s.isend(tc.dst, 9, 0)
						return nil
					}
				})
				require.Equal(t, tc.want, s.sent())
			}, WithLimits(Limits{ReserveEnvelopes: 2}))
		}
	}
}

func TestTheSendThatMakesContactComesAfterTheHello(t *testing.T) {
	withSpy(t, "", func(_ *testing.T, s *spy) {
		s.issend(newRank, 7, 0)
		s.expect("to 3: hello", "to 3: RTS of 0")
	})
}

func TestARankThatHasLeftIsSentNothing(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.Left(newRank, io.EOF)
		require.Equal(t, "send to rank 3, tag 7: rank 3 has failed: EOF", s.outcome(s.isend(newRank, 7, 0)))
		s.expect()
		require.Zero(t, s.ep.Counters().Sent)
	})
}

func TestARefusedPacketEndsItsSendWithTheBestCauseKnown(t *testing.T) {
	for want, meanwhile := range map[string]func(s *spy){
		"rank 2 has failed: no route": func(*spy) {},
		"rank 2 has failed: EOF":      func(s *spy) { s.Left(farRank, io.EOF) },
		"rank 2 has closed":           func(s *spy) { s.Left(farRank, nil) },
		"this rank is closed":         func(s *spy) { _ = s.ep.Close() },
	} {
		withSpy(t, want, func(t *testing.T, s *spy) {
			s.onSend = func(wire.Header) error { meanwhile(s); return errors.New("no route") }
			r, err := s.c.Isend(farRank, 7, nil)
			require.EqualError(t, err, "send to rank 2, tag 7: "+want)
			require.Nil(t, r)
		})
	}
	withSpy(t, "and no more of it is sent", func(t *testing.T, s *spy) {
		r := s.issend(farRank, 7, 9)
		s.onSend = func(wire.Header) error { return errors.New("no route") }
		s.deliver(farRank, wire.CTS(1, 9, 2), "")
		s.expect("to 2: RTS of 9", "to 2: fragment of 2")
		require.Equal(t, "synchronous send to rank 2, tag 7: rank 2 has failed: no route", s.outcome(r))
	})
}

func TestCloseWaitsForASendButNotForARead(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		s.announce(farRank, 7, 6, "")
		r, send := s.irecv(farRank, 7, 6), s.started(s.c.SendInit(farRank, 7, nil))
		reader, writer := io.Pipe()
		s.begin(func() error { return s.DeliverFrom(farRank, Header(wire.Fragment(7)), 6, reader) })
		leave := make(chan error)
		s.onSend = func(wire.Header) error { return <-leave }
		s.begin(send.Start)
		closed := s.begin(s.ep.Close)
		require.Empty(t, closed)
		close(leave)
		require.NoError(t, <-closed)
		require.Equal(t, "{-1 -1 0}", s.outcome(send))
		require.Contains(t, s.outcome(r), "0 of 6 bytes have moved", "the read still has the buffer")
		_, _ = io.WriteString(writer, "abcdef")
		require.Equal(t, "recv from rank 2, tag 7: this rank is closed", s.outcome(r))
	})
}

func TestASendThatGivesUpWaitsForAnotherGoroutineThatHasItsBuffer(t *testing.T) {
	for name, tc := range map[string]struct {
		dst, size int
		move      func(s *spy) error
	}{
		"to send it whole":   {farRank, 8, func(s *spy) error { return s.Deliver(farRank, Header(wire.Credit{Envelopes: 1}.Header()), nil) }},
		"to send a fragment": {nearRank, 20_000, func(s *spy) error { return s.Deliver(nearRank, Header(wire.CTS(1, 5, 5)), nil) }},
		"to copy it": {0, 20_000, func(s *spy) error {
			s.ep.mu.Lock()
			s.ep.do(action{peer: s.ep.peer(farRank)}) // a packet that holds the copy up
			s.ep.mu.Unlock()
			return s.ep.give(0, 1, make([]byte, 5))
		}},
	} {
		withSpy(t, name, func(t *testing.T, s *spy) {
			s.isend(farRank, 1, 0) // which takes its one envelope
			ctx, leave := s.within(1), make(chan error)
			sent := s.begin(func() error { return s.c.Send(ctx, tc.dst, 7, make([]byte, tc.size)) })
			s.onSend = func(wire.Header) error { return <-leave }
			moved := s.begin(func() error { return tc.move(s) })
			<-s.within(2).Done()
			assert.Empty(t, sent)
			close(leave)
			require.NoError(t, errors.Join(<-moved, <-sent))
		}, WithLimits(Limits{ReserveEnvelopes: 1}))
	}
}

func TestAMessageWakesEveryProbeThatItFits(t *testing.T) {
	withSpy(t, "", func(t *testing.T, s *spy) {
		probe := func(source, tag int) <-chan error {
			return s.begin(func() error { _, err := s.c.Probe(t.Context(), source, tag); return err })
		}
		first, other, second := probe(farRank, 7), probe(farRank, 8), probe(AnySource, AnyTag)
		s.deliver(farRank, wire.Eager(0, 7), "")
		require.NoError(t, errors.Join(<-first, <-second))
		require.Empty(t, other)
	})
}
