package pml_test

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// aSchedule is a call with the given steps. Whichever they are, it has the same signature.
func aSchedule(build func(p *schedule.Plan)) move {
	return move{"schedule", func(c *pml.Comm) (*pml.Request, error) {
		r, err := schedule.Of(c).Start(schedule.Call{Signature: schedule.Signature{Kind: schedule.Alltoallv}, Build: build})
		return r.(*pml.Request), err
	}}
}

func sending(to int, sizes ...int) move {
	return aSchedule(func(p *schedule.Plan) {
		for _, n := range sizes {
			p.Send(to, sevens(n))
		}
	})
}

func receiving(from int, sizes ...int) move {
	return aSchedule(func(p *schedule.Plan) {
		for _, n := range sizes {
			p.Recv(from, make([]byte, n))
		}
	})
}

func TestAStalledCollectiveSaysWhomItWaitsFor(t *testing.T) {
	inScene(t, 4, func(s *scene, world []*pml.Comm) {
		s.start(s.aSplit(0, 0, 0, 0), world...)
		s.skip()
		c := s.children
		s.start(aBarrier, c[0], c[3])
		s.start(sending(0, sceneLong), c[0])
		s.skip()
		s.noteStalls()
		s.expect(`
			rank 0: barrier on communicator 1: context canceled (no word from rank 2 (world rank 1): some rank that does not report through this one has not entered it)
			rank 3: barrier on communicator 1: context canceled (no word from rank 1 (world rank 2): it, or a rank that reports through it, has not entered it)
			rank 0: alltoallv on communicator 1: context canceled (a long message between this rank and rank 0 (world rank 3) has yet to arrive)`)
		s.start(aBarrier, c[1], c[2])
		s.start(receiving(3, sceneLong), c[3])
	})
}

func TestCollectivesMayEndInAnyOrder(t *testing.T) {
	// The second count wraps round on the wire.
	for _, earlier := range []uint64{0, math.MaxUint32 - 1} {
		inScene(t, 4, func(s *scene, c []*pml.Comm) {
			for _, c := range c {
				pml.SkipCalls(c, earlier)
			}
			sources := []int{1, 2, 3, 2, 1}
			for _, source := range sources {
				s.start(receiving(source, 1), c[0])
			}
			for _, next := range []struct{ source, remaining, awaited int }{{3, 4, 1}, {1, 2, 2}, {2, 0, 0}} {
				for _, source := range sources {
					if source == next.source {
						s.start(sending(0, 1), c[source])
					} else {
						s.start(sending(0), c[next.source])
					}
				}
				for _, line := range s.skip() {
					assert.NotContains(t, line, "alltoallv:")
				}
				rank, waiting := schedule.Of(c[0]).Awaited()
				assert.Equal(t, []any{next.remaining, next.awaited, next.remaining > 0}, []any{len(s.calls), rank, waiting})
			}
		})
	}
}

func TestStepsThatComeEarlyKeepTheirOrderAndTheirBytes(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		var want, got [][]byte
		for i, n := range []int{17, 16, 0, 1, sceneEager, sceneLong, 17} {
			want, got = append(want, numbered(i+1, 40)[40-n:]), append(got, make([]byte, n))
		}
		s.start(aSchedule(func(p *schedule.Plan) {
			for _, buf := range want {
				p.Send(1, buf)
			}
		}), c[0])
		s.skip()
		s.start(aSchedule(func(p *schedule.Plan) {
			for _, buf := range got {
				p.Recv(0, buf)
			}
		}), c[1])
		s.skip()
		assert.Equal(t, want, got)
	})
}

func TestALongMessageHoldsUpOnlyTheStepsThatMayNeedIt(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		copied := make([]byte, 1)
		s.start(aSchedule(func(p *schedule.Plan) {
			p.Send(1, sevens(sceneLong))
			p.Send(1, sevens(sceneEager))
			p.Copy(copied, sevens(1))
			p.RecvNew(1)
			p.Then = func(received [][]byte) error {
				s.note("rank 0 has %d sevens", len(received[0]))
				assert.Equal(t, [][]byte{sevens(sceneLong)}, received)
				return nil
			}
		}), c[0])
		s.expect(`
			0→1 #0 rts 33
			0→1 #0 data 32`)
		assert.Equal(t, []byte{0}, copied)
		s.hold(0, 1, 0)
		s.start(aSchedule(func(p *schedule.Plan) {
			buf := make([]byte, sceneLong)
			p.Recv(0, buf)
			p.Recv(0, make([]byte, sceneEager))
			p.Send(0, buf)
		}), c[1])
		s.expect(`
			1→0 cts 33`)
		s.release()
		s.expect(`
			0→1 fragment of 33 sevens
			1→0 #0 rts 33
			0→1 cts 33
			rank 1: schedule ok
			1→0 fragment of 33 sevens
			rank 0 has 33 sevens
			rank 0: schedule ok`)
		assert.Equal(t, sevens(1), copied)
	})
}

func TestARankAsksForABroadcastOnceAndOnlyIfItHasToWait(t *testing.T) {
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.meet(1, 2)
		s.start(aBcast(0, 1), c[1])
		s.block(2, func(ctx context.Context) error { return coll.Bcast(ctx, c[2], 0, sevens(1)) })
		s.cut(1, 2) // which has both look at their calls again
		s.expect(`
			2 loses 1
			1 loses 2
			1→0 #0 ask
			2→0 #0 ask`)
		s.start(aBcast(0, 1), c[0])
		s.expect(`
			0→1 #0 data 1
			0→2 #0 data 1
			1→0 #0 data 0
			2→0 #0 data 0
			rank 0: bcast ok
			0→1 #0 data 0
			rank 1: bcast ok
			0→2 #0 data 0
			rank 2: blocking call ok`)
		s.start(aBcast(0, 1), c[0], c[1]) // rank 1 asks too late
		s.expect(`
			rank 0: bcast ok
			0→1 #1 ahead 1
			rank 1: bcast ok
			0→2 #1 ahead 1
			1→0 #1 ask`)
		s.start(aBcast(0, 1), c[2])
		s.expect(`
			rank 2: bcast ok`)
	})
}

func TestOnlyAShortBroadcastRunsAheadAndOnlyFromARootThatHasLedOne(t *testing.T) {
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		runsAhead := func(rank int, m move) bool {
			s.start(m, c[rank])
			ahead := len(s.calls) == 0
			s.start(m, c[(rank+1)%3], c[(rank+2)%3])
			for _, line := range s.skip() {
				assert.True(t, ahead || !strings.Contains(line, "ahead"), line)
			}
			return ahead
		}
		assert.False(t, runsAhead(0, aBcast(0, 1)))
		assert.True(t, runsAhead(0, aBcast(0, sceneEager)))
		assert.False(t, runsAhead(0, aBcast(0, sceneLong)))
		assert.False(t, runsAhead(0, aBarrier))
		assert.False(t, runsAhead(1, aBcast(1, 1)))
		assert.False(t, runsAhead(0, aBcast(2, 1)))
		assert.True(t, runsAhead(0, aBcast(0, 1)))

		s.start(aBcast(1, 1), c[1])
		s.skip()
		s.start(aBcast(1, 1), c[0], c[2])
		s.expect(`
			rank 0: bcast ok
			0→2 #7 ahead 1
			rank 2: bcast ok
			2→0 #7 ask`)
	})
}

func TestARootWaitsOnceItIs1024CallsOr256KiBAhead(t *testing.T) {
	for size, want := range map[int]int{1: 1024, 257: 1021, 16 << 10: 16} {
		c, buf := jobtest.Local(t, 2), make([]byte, size)
		for _, want := range []int{0, want, want} {
			ahead := 0
			for ; ahead < 2000 && isDone(must(coll.Ibcast(c[0], 0, buf))); ahead++ {
				require.NoError(t, coll.Bcast(t.Context(), c[1], 0, buf))
			}
			require.Equal(t, want, ahead, "of %d bytes", size)
			require.NoError(t, coll.Bcast(t.Context(), c[1], 0, buf))
		}
	}
}

func TestABarrierGoesOnAfterItsContextHasEnded(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aBarrier, c...)
		s.skip()
		assert.EqualError(t, c[1].Barrier(ended()),
			"barrier: context canceled (no word from rank 0: some rank that does not report through this one has not entered it)")
		assert.Equal(t, []pml.Operation{{Call: "barrier", Stage: "collective", Comm: "world", Peer: -1}}, c[1].Endpoint().Snapshot().Operations)
		assert.Equal(t, []string{"1 listeners", "1 calls"}, pml.Leftovers(c[1]))
		s.skip()
		assert.NoError(t, c[0].Barrier(ended()), "it need not wait")
	})
}

func TestACallWithBuffersIsGivenUpIfItsContextEnds(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		buf := sevens(sceneLong)

		// Before it begins.
		assert.EqualError(t, coll.Bcast(ended(), c[0], 0, buf), "bcast: context canceled")
		assert.EqualError(t, coll.Bcast(ended(), c[0], 2, buf), "bcast: bad root 2: want 0 to 1")
		s.skip()
		s.start(aBarrier, c[1], c[1])
		s.expect(`
			rank 1: barrier: rank 0 gave up the call: context canceled
			rank 1: barrier: rank 0 gave up the call: bad root 2: want 0 to 1
			1→0 #0 fault from 0
			1→0 #1 fault from 0`)

		// While it receives. It has to wait for the data.
		cancel := s.block(1, func(ctx context.Context) error { return coll.Scan(ctx, c[1], buf, coll.Max) })
		s.hold(0, 1, 1)
		s.start(aScan(sceneLong), c[0])
		s.skip()
		cancel()
		s.expect(`
			1→0 #2 fault from 1`)
		s.release()
		s.expect(`
			0→1 fragment of 33 sevens
			rank 1: scan: context canceled (a long message between this rank and rank 0 has yet to arrive)`)

		// While it offers. The message goes on from a copy.
		cancel = s.block(0, func(ctx context.Context) error { return coll.Bcast(ctx, c[0], 0, buf) })
		s.hold(1, 0, 1)
		s.start(aBcast(0, sceneLong), c[1])
		s.skip()
		cancel()
		s.expect(`
			rank 0: bcast: context canceled (a long message between this rank and rank 1 has yet to arrive)
			0→1 #3 fault from 0`)
		clear(buf)
		s.release()
		s.expect(`
			1→0 cts 33
			0→1 fragment of 33 sevens
			rank 1: bcast: rank 0 gave up the call: context canceled (a long message between this rank and rank 1 has yet to arrive)
			1→0 #3 fault from 0`)
	})
}

func TestARankInSharedMemoryLooksForABroadcastBeforeItAsks(t *testing.T) {
	inSharedScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.start(aBcast(0, 1), c[0])
		s.draining = true
		s.block(1, func(ctx context.Context) error { return coll.Bcast(ctx, c[1], 0, sevens(1)) })
		s.draining = false
		s.expect(`
			0→2 #0 data 1
			1→0 #0 data 0
			0→2 #0 data 0`)
		s.start(aBcast(0, 1), c[2])
	})
}

func TestALongStepInSharedMemoryIsFetched(t *testing.T) {
	inSharedScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(sending(1, inbox.BlockSize, inbox.BlockSize+1), c[0])
		s.start(receiving(0, inbox.BlockSize, inbox.BlockSize+1), c[1])
		s.expect(`
			0→1 #0 rts 16384
			1→0 cts 16384
			0→1 #0 rts 16385 and an offer
			rank 1 fetches 16385 bytes from rank 0, with "and an offer"
			1→0 cts 0
			rank 0: schedule ok
			0→1 fragment of 16384 sevens
			rank 1: schedule ok`)

		// A rank that waits offers to stream, but only once it has a long message.
		cancel := s.block(0, func(ctx context.Context) error { return coll.Bcast(ctx, c[0], 0, sevens(large)) })
		s.hold(0, 1, 0)
		s.skip()
		assert.False(t, s.attended[0] || s.nudged[1])
		s.start(aBcast(0, large), c[1])
		s.skip()
		assert.True(t, s.attended[0] && s.nudged[1])
		cancel()
		s.expect(`
			rank 0 recalls its offers
			rank 0: bcast: context canceled (a long message between this rank and rank 1 has yet to arrive)`)
		s.release()
		s.skip()

		s.start(sending(1, large), c[0])
		s.skip()
		s.crash(1)
		s.expect(`
			0 loses 1
			rank 0 recalls its offers
			rank 0: alltoallv: rank 1 has failed: crashed`)
	})
}

func TestOnlyABlockingCallsOwnGoroutineSendsStraightFromItsBuffer(t *testing.T) {
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		buf, straight := sevens(1), 0
		s.ranks[0].onSend = func(p packet) error {
			if len(p.payload) > 0 && &p.payload[0] == &buf[0] {
				straight++
				_, waiting := schedule.Of(c[0]).Awaited()
				assert.False(t, waiting, "it is between steps")
			}
			return nil
		}
		blocking := func(root int) int {
			straight = 0
			s.block(0, func(ctx context.Context) error { return coll.Bcast(ctx, c[0], root, buf) })
			s.start(aBcast(root, 1), c[1:]...)
			s.skip()
			return straight
		}
		s.meet(0, 1)
		assert.Zero(t, blocking(0), "the greeting to rank 2 goes first")
		assert.Equal(t, 2, blocking(0))
		assert.Zero(t, blocking(2))
		must(coll.Ibcast(c[0], 0, buf))
		assert.Zero(t, straight)
		s.start(aBcast(0, 1), c[1:]...)
		s.skip()
		s.crash(1)
		s.skip()
		assert.NoError(t, coll.Bcast(t.Context(), c[0], 0, buf))
		assert.Equal(t, 1, straight, "and not to a rank that is gone")
		s.start(aBcast(0, 1), c[2])
	})
}

func TestAStepDoesNotOvertakeOneThatIsBeingSent(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aBcast(0, 1), c...)
		s.skip()
		s.ranks[0].onSend = func(packet) error {
			s.ranks[0].onSend = nil
			return coll.Bcast(t.Context(), c[0], 0, sevens(2))
		}
		s.start(aBcast(0, 1), c[0])
		s.expect(`
			rank 0: bcast ok
			0→1 #1 ahead 1
			0→1 #2 ahead 2`)
		s.start(aBcast(0, 1), c[1])
		s.start(aBcast(0, 2), c[1])
	})
}

func TestAMessageThatComesWhileASendIsHeldUpWaitsForItsOwnStep(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aSchedule(func(p *schedule.Plan) {
			p.Recv(0, make([]byte, sceneLong))
			p.Send(0, sevens(2))
			p.Recv(0, make([]byte, 1))
		}), c[1])
		s.start(aSchedule(func(p *schedule.Plan) {
			p.Send(1, sevens(sceneLong))
			p.Send(1, sevens(1))
			p.Recv(1, make([]byte, 2))
		}), c[0])
		s.hold(1, 0, 0)
		s.skip()
		s.release()
		assert.Subset(t, s.skip(), []string{"rank 0: schedule ok", "rank 1: schedule ok"})
	})
}

func TestInAWorldTheStepsOfACallMayWaitInAnInboxButItsFailureMayNot(t *testing.T) {
	c, buf := jobtest.Local(t, 2), make([]byte, 1)
	pml.OpenInbox(c[0])
	pml.OpenInbox(c[1])
	for _, first := range []int{0, 0, 1} { // the values of a root that waits, those of one that does not, and a question
		r := must(coll.Ibcast(c[first], 0, buf))
		require.True(t, pml.HasMail(c[1-first]))
		require.NoError(t, coll.Bcast(t.Context(), c[1-first], 0, buf))
		must(r.Wait(t.Context()))
		require.Empty(t, append(pml.Leftovers(c[0]), pml.Leftovers(c[1])...))
	}
	require.Error(t, errOf(coll.Ibcast(c[0], 2, buf)))
	require.False(t, pml.HasMail(c[1]))
}

func TestShortCollectivesReuseTheirMemory(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector allocates")
	}
	c, ctx, buf := jobtest.Local(t, 2), t.Context(), make([]byte, 100)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		r := must(coll.Iscan(c[0], buf, coll.Max))
		must(r, coll.Scan(ctx, c[1], buf, coll.Max))
		must(r.Wait(ctx))
	}))
}

func TestABlockingCallOffersALongMessageEvenAsItsFirstStep(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.meet(0, 1)
		call := schedule.Call{Signature: schedule.Signature{Kind: schedule.Alltoallv}, Build: func(p *schedule.Plan) { p.Send(0, sevens(sceneLong)) }}
		s.block(1, func(ctx context.Context) error { return schedule.Of(c[1]).Run(ctx, call) })
		s.expect("1→0 #0 rts 33")
		s.start(receiving(1, sceneLong), c[0])
	})
}
