package pml_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

func TestAMismatchFailsOneCallWhoeverEntersFirst(t *testing.T) {
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.start(aBarrier, c[0])
		s.start(aScan(sceneLong), c[1])
		s.expect(`
			1→0 #0 rts 33
			rank 0: barrier: the ranks made different collective calls: rank 0 called Barrier, and rank 1 called Scan of 33 uint8
			0→1 #0 fault from 0, mismatch
			rank 1: scan: the ranks made different collective calls: rank 0 called Barrier, and rank 1 called Scan of 33 uint8
			1→0 #0 fault from 0, mismatch
			0→1 reject
			0→2 #0 fault from 0, mismatch`)
		s.start(aBarrier, c[2])
		s.expect(`
			rank 2: barrier: the ranks made different collective calls: rank 0 called Barrier, and rank 1 called Scan of 33 uint8
			2→0 #0 fault from 0, mismatch`)

		s.start(aScan(sceneLong), c[2])
		s.skip()
		s.start(aScan(1), c[0], c[1]) // rank 1 has sent nothing yet
		s.expect(`
			rank 0: scan: the ranks made different collective calls: rank 0 called Scan of 1 uint8, and rank 2 called Scan of 33 uint8
			0→1 #1 fault from 0, mismatch
			rank 1: scan: the ranks made different collective calls: rank 0 called Scan of 1 uint8, and rank 2 called Scan of 33 uint8
			0→2 #1 fault from 0, mismatch
			rank 2: scan: the ranks made different collective calls: rank 0 called Scan of 1 uint8, and rank 2 called Scan of 33 uint8
			1→0 #1 data 1
			2→0 #1 fault from 0, mismatch
			1→0 #1 fault from 0, mismatch`)
	})
}

func TestAMessageOfTheWrongLengthIsRefused(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(receiving(0, 2), c[1])
		s.start(sending(1, sceneLong), c[0])
		s.expect(`
			0→1 #0 rts 33
			rank 1: alltoallv: the ranks gave different counts: rank 0 sends 33 elements, where rank 1 expects 2
			1→0 #0 fault from 1, mismatch
			rank 0: alltoallv: the ranks gave different counts: rank 0 sends 33 elements, where rank 1 expects 2
			0→1 #0 fault from 1, mismatch
			1→0 reject`)

		s.start(sending(1, 1, sceneLong, sceneLong), c[0])
		s.skip()
		s.start(receiving(0, 1, 2), c[1])
		s.expect(`
			rank 1: alltoallv: the ranks gave different counts: rank 0 sends 33 elements, where rank 1 expects 2
			1→0 #1 fault from 1, mismatch
			rank 0: alltoallv: the ranks gave different counts: rank 0 sends 33 elements, where rank 1 expects 2
			0→1 #1 fault from 1, mismatch
			1→0 reject
			1→0 reject`)
	})
}

func TestAFailureGoesToTheTreeAndToThoseWhoMayStillWait(t *testing.T) {
	inScene(t, 5, func(s *scene, c []*pml.Comm) {
		s.start(aSchedule(func(p *schedule.Plan) {
			p.Send(2, nil) // so it will not wait
			p.Recv(0, nil)
			p.Copy(nil, nil)
			p.Send(4, nil)
			p.Recv(4, nil)
		}), c[1])
		s.start(receiving(1, 0), c[2])
		s.start(sending(1, 1), c[0])
		s.expect(`
			rank 0: schedule ok
			0→1 #0 data 1
			rank 1: alltoallv: the ranks gave different counts: rank 0 sends 1 elements, where rank 1 expects 0
			1→0 #0 fault from 1, mismatch
			1→2 #0 data 0
			rank 2: schedule ok
			1→4 #0 fault from 1, mismatch`)
		assert.Zero(t, pml.KeptSteps(c[4]), "a rank that has not entered will hear through the tree")
	})
}

func TestACallThatWasGivenUpFailsAtARankThatEntersLater(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aSchedule(func(p *schedule.Plan) {
			p.Send(1, sevens(1))
			p.Send(1, sevens(2))
			p.Then = func([][]byte) error { return io.EOF }
		}), c[0])
		s.start(aBcast(2, 1), c[0])
		s.expect(`
			rank 0: alltoallv: EOF
			rank 0: refused: bcast: bad root 2: want 0 to 1
			0→1 #0 data 1
			0→1 #0 data 2
			0→1 #0 fault from 0
			0→1 #1 fault from 0`)
		s.start(receiving(0, 1, 2), c[1])
		s.start(aBarrier, c[1])
		s.expect(`
			rank 1: alltoallv: rank 0 gave up the call: EOF
			rank 1: barrier: rank 0 gave up the call: bad root 2: want 0 to 1
			1→0 #0 fault from 0
			1→0 #1 fault from 0`)
	})
}

func TestALongMessageForAFreedCommunicatorFailsItsCall(t *testing.T) {
	inScene(t, 2, func(s *scene, _ []*pml.Comm) {
		c := s.dup()
		must(c[1].Free())
		s.start(aScan(sceneLong), c[0])
		s.expect(`
			0→1 child #0 rts 33
			1→0 reject
			rank 0: scan on communicator 1: a long message between this rank and rank 1: communicator is closed at the receiver: it was freed there
			0→1 child #0 fault from 0`)
	})
}

func TestASecondRootThatHasRunAheadBreaksTheCommunicator(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aBcast(0, 1), c...)
		s.start(aBcast(1, 1), c...)
		s.skip()

		// A call that has failed explains a broadcast that comes late.
		s.start(aBcast(2, 1), c[1])
		s.start(aBcast(0, 1), c[0])
		s.expect(`
			rank 1: refused: bcast: bad root 2: want 0 to 1
			rank 0: bcast ok
			0→1 #2 ahead 1
			1→0 #2 fault from 1`)

		s.start(aBcast(0, 1), c[0])
		s.start(aBcast(1, 1), c[1])
		s.expect(`
			rank 0: bcast ok
			rank 1: bcast ok
			0→1 #3 ahead 1
			1→0 #3 ahead 1
			0→1 #3 fault from 0, mismatch, lasting
			1→0 #3 fault from 1, mismatch, lasting`)
		s.start(aBarrier, c...)
		s.expect(`
			rank 0: barrier: the ranks made different collective calls: rank 1 called Bcast of 1 uint8 with root 1, and rank 0 a Bcast with another root
			rank 1: barrier: the ranks made different collective calls: rank 0 called Bcast of 1 uint8 with root 0, and rank 1 a Bcast with another root`)
	})
}

func TestEachRankTellsOfADepartureAsItKnowsIt(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		s.crash(3)
		s.start(aBarrier, c[2])
		s.expect(`
			2 loses 3
			rank 2: barrier: rank 3 has failed: crashed
			2→0 #0 fault from 2, lost 3, lasting
			0→2 #0 fault from 2, lost 3, lasting
			0→1 #0 fault from 2, lost 3, lasting
			1→0 #0 fault from 2, lost 3, lasting`)
		s.ranks[0].Left(3, io.EOF)
		s.ranks[1].Left(3, nil)
		s.start(aBarrier, c[0], c[1])
		s.expect(`
			rank 0: barrier: rank 3 has failed: crashed (as rank 2 found)
			rank 1: barrier: rank 3 has failed: crashed (as rank 2 found)`)
	})
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		s.ranks[0].Left(3, io.EOF)
		s.leave(3, nil)
		s.start(aBarrier, c[:3]...)
		s.expect(`
			2 loses 3
			rank 2: barrier: rank 3 has closed
			1→0 #0 data 0
			2→0 #0 fault from 2, lost 3, lasting
			rank 0: barrier: rank 3 has failed: EOF (as rank 2 found)
			0→1 #0 fault from 2, lost 3, lasting
			rank 1: barrier: rank 3 has closed
			0→2 #0 data 0
			1→0 #0 fault from 2, lost 3, lasting
			0→2 #0 fault from 2, lost 3, lasting`)
	})
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		s.ranks[1].Left(3, io.EOF) // which rank 3 has not noticed
		s.start(sending(3, sceneLong), c[1])
		s.skip()
		s.start(aBarrier, c[3])
		s.expect(`
			rank 3: barrier: rank 1 has failed: it lost contact with this rank: EOF`)
	})
}

func TestADepartureSparesTheCallsBeforeTheFirstThatNeedsTheRank(t *testing.T) {
	inScene(t, 4, func(s *scene, c []*pml.Comm) {
		for _, source := range []int{0, 2, 3, 0} {
			s.start(receiving(source, 1), c[1])
		}
		s.hold(0, 2, 0)
		s.skip()
		s.cut(1, 3)
		s.expect(`
			3 loses 1
			1 loses 3
			rank 1: alltoallv: rank 3 has failed: cut
			rank 1: alltoallv: rank 3 has failed: cut
			1→0 #2 fault from 1, lost 3, lasting
			0→1 #2 fault from 1, lost 3, lasting`)
		s.cut(1, 2) // and the first cause stands
		s.expect(`
			2 loses 1
			1 loses 2
			rank 1: alltoallv: rank 3 has failed: cut
			1→0 #1 fault from 1, lost 3, lasting
			0→1 #1 fault from 1, lost 3, lasting`)
		s.start(sending(1, 1), c[0], c[0])
		s.expect(`
			rank 0: schedule ok
			rank 0: alltoallv: rank 3 has failed: cut (as rank 1 found)
			0→1 #0 data 1
			rank 1: schedule ok`)
	})
}

func TestALongMessageFailsWithItsOtherEnd(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(sending(1, 1), c[0])
		s.start(sending(1, sceneLong), c[0])
		s.skip()
		s.crash(0)
		s.skip()
		s.start(receiving(0, 1), c[1])
		s.expect(`
			rank 1: schedule ok`)
		s.start(receiving(0, sceneLong), c[1])
		s.expect(`
			rank 1: alltoallv: rank 0 has failed: crashed`)
	})
}

func TestClosingARankEndsItsCallsAndTellsNobody(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aScan(sceneLong), c[0])
		s.start(aBarrier, c[0])
		s.start(s.aShrink(), c[0])
		s.skip()
		require.NoError(t, c[0].Endpoint().Close())
		s.start(aBarrier, c[0])
		s.start(s.aShrink(), c[0])
		s.expect(`
			rank 0: refused: barrier: this rank is closed
			rank 0: scan: this rank is closed
			rank 0: barrier: this rank is closed
			rank 0: shrink: this rank is closed
			rank 0: refused: shrink: this rank is closed`)
		s.crash(1)
		s.crash(0)
	})
}

func hasFired(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// brokenness returns why a watched communicator has broken, or nothing.
func brokenness(t *testing.T, c *pml.Comm) string {
	t.Helper()
	fired, err := hasFired(schedule.Of(c).Watch()), schedule.Of(c).Broken()
	if assert.Equal(t, err != nil, fired); err == nil {
		return ""
	}
	return err.Error()
}

func TestBreakFailsTheCallsInProgressAndAllLaterOnes(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.start(aBarrier, c...)
		s.skip()
		s.start(aBarrier, c[0], c[0])
		s.skip()
		require.NoError(t, schedule.Of(c[1]).Broken())
		schedule.Of(c[0]).Break(io.EOF, []byte("detail"))
		schedule.Of(c[0]).Break(io.ErrNoProgress, nil)
		s.expect(`
			rank 0: barrier: EOF
			rank 0: barrier: EOF
			0→1 #1 fault from 0, lasting
			1→0 #1 fault from 0, lasting`)
		s.start(aBarrier, c[1], c[1])
		s.expect(`
			rank 1: barrier: EOF
			rank 1: barrier: EOF`)
		assert.Equal(t, "EOF", brokenness(t, c[1]))
	})
}

func TestWhatTheOthersAreToldOfABreak(t *testing.T) {
	gone, long := &pml.PeerError{Rank: 2, Err: io.EOF}, strings.Repeat("<", 8<<10)
	for _, test := range []struct {
		why    error
		detail []byte
		want   schedule.Fault
	}{
		{fmt.Errorf("send: %w", gone), nil, schedule.Fault{Text: "EOF", Gone: new(2)}},
		{&pml.PeerError{Rank: 2}, nil, schedule.Fault{Gone: new(2)}},
		{gone, []byte{1}, schedule.Fault{Text: "rank 2 has failed: EOF", Detail: []byte{1}}},
		{errors.New(long + "cut off"), nil, schedule.Fault{Text: long}},
	} {
		inScene(t, 3, func(s *scene, c []*pml.Comm) {
			schedule.Of(c[1]).Break(test.why, test.detail)
			s.skip()
			var got *schedule.Error
			require.ErrorAs(t, schedule.Of(c[0]).Broken(), &got)
			test.want.Witness, test.want.Lasting = 1, true
			assert.Equal(t, test.want, *got.Fault)
		})
	}
}

func TestADepartureBreaksAWatchedCommunicatorBetweenCalls(t *testing.T) {
	for want, test := range map[string]struct {
		rank  int
		cause error
	}{
		"rank 0 has closed":      {0, nil},
		"rank 3 has failed: EOF": {3, io.EOF},
		"":                       {3, nil}, // it is no neighbour, and its reason may be on the way
	} {
		for _, early := range []bool{true, false} {
			inScene(t, 4, func(s *scene, c []*pml.Comm) {
				if early {
					assert.Empty(t, brokenness(t, c[1]))
					assert.Len(t, c[1].Endpoint().Snapshot().Peers, 1, "it makes contact with its neighbour")
				}
				s.ranks[1].Left(test.rank, test.cause)
				assert.Equal(t, early && want != "", schedule.Of(c[1]).Broken() != nil)
				assert.Equal(t, want, brokenness(t, c[1]))
				s.crash(0)
			})
		}
	}
}

func TestAWatcherFailsTheCallsThatItHasYetToEnter(t *testing.T) {
	for _, early := range []bool{true, false} {
		inScene(t, 2, func(s *scene, c []*pml.Comm) {
			if early {
				schedule.Of(c[1]).Watch()
			}
			s.start(receiving(1, 0), c[0])
			s.start(s.aShrink(), c[0]) // which breaks it only from the second call on
			lines := s.skip()
			assert.Contains(t, brokenness(t, c[1]), "called Shrink")
			assert.Contains(t, append(lines, s.skip()...), "rank 0: alltoallv: the ranks made different collective calls: rank 0 called Shrink in place of this one")
			s.start(s.aShrink(), c[1])
		})
	}
}

func TestFreeingEndsTheWatchAndBreaksNothingElse(t *testing.T) {
	inScene(t, 4, func(s *scene, _ []*pml.Comm) {
		c := s.dup()
		schedule.Of(c[0]).Watch()
		must(c[0].Free())
		must(c[1].Free())
		for _, c := range c[:2] {
			schedule.Of(c).Break(io.EOF, nil)
			assert.Equal(t, "communicator is closed: it was freed", brokenness(t, c))
		}
		s.expect(``)
		schedule.Of(c[2]).Watch()
		schedule.Of(c[2]).Break(io.EOF, nil)
		must(c[2].Free())
		assert.Equal(t, "EOF", brokenness(t, c[2]))
	})
}

func TestACollectivesPacketThatMakesNoSenseIsAViolation(t *testing.T) {
	const step, fault, shrink = "a collective's packet that makes no sense", "news of a collective's failure that makes no sense",
		"a packet of a Shrink that makes no sense"
	for _, test := range []struct {
		form          wire.Form
		payload, want string
	}{
		{wire.FormAgreement + 1, "", step},
		{wire.FormRTS, "elevenbytes", step},
		{wire.FormRTS, "twelve bytes", ""},
		{wire.FormFault, `{`, fault},
		{wire.FormFault, `{"Witness": 2}`, fault},
		{wire.FormFault, `{"Gone": -1}`, fault},
		{wire.FormFault, `{"Relay": 2}`, fault},
		{wire.FormFault, `{"Witness": 1, "Gone": 1, "Relay": 1}`, ""},
		{wire.FormAgreement, `{`, shrink},
		{wire.FormAgreement, `{"Ranks": [1, 0]}`, shrink},
		{wire.FormAgreement, `{"Ranks": [0, 2]}`, shrink},
		{wire.FormAgreement, `{"Ranks": [0, 1]}`, ""},
	} {
		err := newSteppedNetwork(t, 2).ranks[0].Deliver(1, pml.Header(wire.Step{Form: test.form}.Header(0)), []byte(test.payload))
		if test.want == "" {
			assert.NoError(t, err, test.payload)
		} else {
			assert.EqualError(t, err, "it broke the protocol: it sent "+test.want, test.payload)
		}
	}
	inScene(t, 3, func(s *scene, c []*pml.Comm) {
		s.start(s.aSplit(0, 0, 1), c...)
		s.skip()
		assert.EqualError(t, s.ranks[0].Deliver(2, pml.Header(wire.Step{}.Header(1)), nil),
			"it broke the protocol: it sent a collective's packet on a communicator that it does not belong to")
	})
}

func TestALongMessageOfAnImpossibleLengthFailsItsCall(t *testing.T) {
	for _, size := range []uint64{0, 1<<30 + 1} {
		net := newSteppedNetwork(t, 2)
		_, r, _ := net.comms[0].Idup(nil)
		rts := wire.Step{Form: wire.FormRTS}
		rts.Call, rts.Data = (&schedule.Signature{Kind: schedule.Dup}).Pack()
		require.NoError(t, net.ranks[0].Deliver(1, pml.Header(rts.Header(0)), binary.LittleEndian.AppendUint64(make([]byte, 4), size)))
		assert.EqualError(t, errOf3(r.Test()), fmt.Sprintf("dup: the ranks gave different counts: rank 1 sends %d elements, where rank 0 expects 0", size))
	}
}

func TestAnOfferFromARankThatSharesNoMemoryIsIgnored(t *testing.T) {
	inScene(t, 2, func(s *scene, c []*pml.Comm) {
		s.meet(0, 1)
		s.start(receiving(0, sceneLong), c[1])
		s.start(sending(1, sceneLong), c[0])
		rts, _ := s.take(0, 1)
		require.NoError(t, s.ranks[1].Deliver(0, rts.header, append(rts.payload, "and an offer"...)))
		assert.Contains(t, s.skip(), "1→0 cts 33")
	})
}

func TestACallThatHasFailedButStillMovesDataKeepsItsCauseAndRefusesMore(t *testing.T) {
	for _, then := range []func(s *scene, c []*pml.Comm){
		func(s *scene, c []*pml.Comm) { require.NoError(s.t, c[0].Revoke()) },
		func(s *scene, c []*pml.Comm) { s.start(sending(0, sceneLong), c[2]) },
		func(s *scene, c []*pml.Comm) { s.start(aBarrier, c[2]) },
	} {
		inScene(t, 3, func(s *scene, c []*pml.Comm) {
			s.hold(1, 0, 1)
			s.hold(0, 2, 0)
			s.start(sending(0, sceneLong), c[1])
			s.start(aSchedule(func(p *schedule.Plan) { p.Recv(1, sevens(sceneLong)); p.Recv(2, sevens(sceneLong)) }), c[0])
			s.skip()
			schedule.Of(c[0]).Break(io.EOF, nil)
			then(s, c)
			s.skip()
			assert.Zero(t, pml.KeptSteps(c[0]))
			s.release()
			lines := s.skip()
			assert.Contains(t, lines, "rank 0: alltoallv: EOF")
			assert.NotContains(t, lines, "0→2 cts 33")
		})
	}
}

func TestEveryWatcherOfACommunicatorHearsItBreak(t *testing.T) {
	r := schedule.Of(newSteppedNetwork(t, 1).comms[0])
	first, second := r.Watch(), r.Watch()
	r.Break(io.EOF, nil)
	assert.True(t, hasFired(first) && hasFired(second))
}
