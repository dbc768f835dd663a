package nats

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A joiner is a bootstrap that a test gives one message at a time.
type joiner struct {
	*bootstrap
	test          *testing.T
	server        *stub
	subscriptions []string // each change to them
}

// The tokens of the joiner, and of the others.
var own, alice, bob, carol = token{1}, token{2}, token{3}, token{4}

func withJoiner(t *testing.T, rank int, test func(*testing.T, *joiner)) {
	synctest.Test(t, func(t *testing.T) {
		j := &joiner{test: t, server: &stub{maxPayload: 4000}}
		transport := connectToStub(t, j.server, rank, WithClient(natsgo.PingInterval(time.Hour)))
		defer transport.conn.Close()
		sealer, err := newSealer(&transport.config, token{})
		require.NoError(t, err)
		j.bootstrap = &bootstrap{t: transport, self: own, done: make(chan struct{}), sealer: sealer}
		if rank == 0 {
			j.roster = newRoster(3, own)
		}
		test(t, j)
	})
}

// A reply is a join message, and the rank that it was sent to.
type reply struct {
	kind joinKind
	rank int
	to   token
	text string
}

func (j *joiner) replies() (replies []reply) {
	for _, c := range j.server.heard() {
		if c.verb != "PUB" {
			j.subscriptions = append(j.subscriptions, c.verb+" "+c.subject)
			continue
		}
		rank, err := strconv.Atoi(strings.TrimPrefix(c.subject, "fairmatch.job.join."))
		require.NoError(j.test, err)
		_, body, _ := j.sealer.open(c.data, rank)
		n, _ := parseJoinMessage(body)
		require.Equal(j.test, joinMessage{n.kind, j.t.config.rank, 3, 30 * time.Second, own, n.to, n.text}, n)
		replies = append(replies, reply{n.kind, rank, n.to, n.text})
	}
	return replies
}

func (j *joiner) tell(kind joinKind, rank int, from, to token, text string) []reply {
	n := joinMessage{kind, rank, 3, 30 * time.Second, from, to, text}
	j.receive(&natsgo.Msg{Data: j.sealer.seal(n.message(), j.t.config.rank)})
	return j.replies()
}

func limitOf(n uint32) string { return string(le.AppendUint32(nil, n)) }

func TestRankZeroStartsTheRunWithTheLeastLimitOnceAllHaveCome(t *testing.T) {
	withJoiner(t, 0, func(t *testing.T, j *joiner) {
		const second = "rank 2 of 3 did not turn up"
		assert.Empty(t, j.tell(joinHello, 0, own, own, ""), "its own")
		assert.Empty(t, j.tell(joinHello, 3, alice, own, ""), "of no rank")
		assert.Empty(t, j.tell(joinBye, 1, alice, token{}, ""))
		assert.Equal(t, []reply{{joinWait, 1, alice, second}}, j.tell(joinHello, 1, alice, token{}, limitOf(600)))
		assert.Equal(t, "ranks 1, 2 of 3 did not turn up", j.absences(), "that hello may be an earlier run's")
		assert.Equal(t, []reply{{joinWait, 1, alice, second}}, j.tell(joinHello, 1, alice, own, limitOf(1000)))
		assert.Empty(t, j.tell(joinBye, 1, alice, own, ""))
		assert.Equal(t, []reply{{joinWait, 2, bob, "rank 1 of 3 gave up waiting"}}, j.tell(joinHello, 2, bob, own, "no limit"))
		assert.False(t, j.over)

		starts := []reply{{joinStart, 1, carol, limitOf(1000)}, {joinStart, 2, bob, limitOf(1000)}}
		assert.Equal(t, starts, j.tell(joinHello, 1, carol, own, limitOf(2000)))
		<-j.done
		assert.NoError(t, j.err)
		assert.Equal(t, starts[1:], j.tell(joinHello, 2, bob, own, ""), "it has missed the start")
		assert.Empty(t, j.tell(joinBye, 2, bob, own, ""))
		assert.Empty(t, j.tell(joinHello, 1, alice, own, ""))
		j.step(j.hello)
		assert.Empty(t, j.replies())
	})
}

func TestRankZeroTellsThoseWhoHaveComeWhyItGivesUp(t *testing.T) {
	const twice, unfit = "two processes claim rank 0: give each run its own secret", "the server's max_payload is 511: want at least 512, for the account too"
	for why, c := range map[string]struct {
		mishap func(*joiner) []reply
		first  []reply
	}{
		"another's reason": {func(j *joiner) []reply { return j.tell(joinAbort, 0, bob, own, "another's reason") }, nil},
		twice: {func(j *joiner) []reply {
			defer func() { assert.EqualValues(t, 4000, j.t.limit.get(), "only a hello has a limit") }()
			return j.tell(joinWait, 0, bob, own, limitOf(600))
		}, []reply{{joinAbort, 0, bob, twice}}},
		unfit: {func(j *joiner) []reply {
			j.server.announce(511)
			synctest.Wait()
			return j.tell(joinHello, 2, bob, own, "")
		}, []reply{{joinAbort, 2, bob, unfit}}},
	} {
		withJoiner(t, 0, func(t *testing.T, j *joiner) {
			j.tell(joinHello, 1, alice, own, "")
			assert.Equal(t, append(c.first, reply{joinAbort, 1, alice, why}), c.mishap(j))
			assert.EqualError(t, j.err, why)
			assert.Empty(t, j.tell(joinHello, 1, alice, own, ""))
		})
	}
}

func TestARankJoinsTheRunOfTheLastRankZeroThatAnswered(t *testing.T) {
	withJoiner(t, 1, func(t *testing.T, j *joiner) {
		j.hello()
		assert.Equal(t, []reply{{joinHello, 0, token{}, limitOf(4000)}}, j.replies())
		assert.Empty(t, j.tell(joinAbort, 0, alice, carol, "for another"))
		assert.Empty(t, j.tell(joinHello, 0, alice, own, "out of place"))
		assert.Equal(t, "rank 0 of 3 did not turn up, or has another secret, and only it can tell who else is missing", j.absences())

		for _, run := range []token{alice, bob} {
			assert.Equal(t, []reply{{joinHello, 0, run, limitOf(4000)}}, j.tell(joinWait, 0, run, own, "many"))
			assert.Equal(t, "many", j.absences())
			assert.Empty(t, j.tell(joinWait, 0, run, own, "few"))
			assert.Empty(t, j.tell(joinBye, 0, run, own, "out of place"))
			assert.Equal(t, "few", j.absences())
		}
		assert.Equal(t, []string{"SUB " + j.t.subjects.inbox(alice, 1), "UNSUB ", "SUB " + j.t.subjects.inbox(bob, 1)}, j.subscriptions)

		assert.Empty(t, j.tell(joinStart, 0, alice, own, limitOf(600)))
		assert.False(t, j.over)
		assert.Empty(t, j.tell(joinStart, 0, bob, own, limitOf(1000)))
		assert.Empty(t, j.tell(joinAbort, 0, bob, own, "too late"))
		<-j.done
		assert.NoError(t, j.err)
		assert.EqualValues(t, 1000, j.t.limit.get())
	})
}

func TestARankThatGivesUpSaysGoodbyeUnlessRankZeroHas(t *testing.T) {
	withJoiner(t, 1, func(t *testing.T, j *joiner) {
		assert.Empty(t, j.tell(joinAbort, 0, alice, own, "why"))
		assert.EqualError(t, j.err, "rank 0 gave up: why")
	})
	withJoiner(t, 1, func(t *testing.T, j *joiner) {
		j.server.announce(511)
		synctest.Wait()
		assert.Equal(t, []reply{{joinBye, 0, alice, ""}}, j.tell(joinWait, 0, alice, own, ""))
		assert.ErrorContains(t, j.err, "max_payload is 511")
	})
	withJoiner(t, 1, func(t *testing.T, j *joiner) {
		j.t.conn.Close()
		j.tell(joinWait, 0, alice, own, "")
		assert.ErrorIs(t, j.err, natsgo.ErrConnectionClosed)
		j.t.noteHealth(func(h *health) { h.redial = io.EOF })
		assert.Equal(t, "no connection to the server at 127.0.0.1:1 (last attempt to connect: EOF)", j.absences())
	})
}

func TestFramesWaitForTheJoinAndCountOnlyIfItIsOfTheirRun(t *testing.T) {
	for name, c := range map[string]struct {
		last     token
		err      error
		contacts int
	}{"it is": {alice, nil, 1}, "it is of another": {bob, nil, 0}, "it fails": {alice, errors.New("no"), 0}} {
		withJoiner(t, 1, func(t *testing.T, j *joiner) {
			j.tell(joinWait, 0, alice, own, "")
			sealer, err := newSealer(&j.t.config, c.last)
			require.NoError(t, err)
			message := sealer.seal(frame{src: 2, serial: 1}.message(), 1)
			j.server.say("MSG %s 1 %d\r\n%s", j.inbox.Subject, len(message), message)
			synctest.Wait()
			j.tell(joinWait, 0, c.last, own, "")
			assert.Empty(t, j.t.contacts)

			j.finish(c.err)
			close(j.t.joined)
			synctest.Wait()
			assert.Len(t, j.t.contacts, c.contacts, name)
		})
	}
}

func TestAnUnreadableJoinMessageIsMentionedIfItIsLongEnoughToBeOne(t *testing.T) {
	withJoiner(t, 1, func(t *testing.T, j *joiner) {
		j.missing = "some"
		after := func(version byte, length int) string {
			j.receive(&natsgo.Msg{Data: append([]byte{version}, make([]byte, length-1)...)})
			return j.absences()
		}
		assert.Equal(t, "some", after(1, 69))
		assert.Equal(t, "some (a process with protocol version 2, not 1, used the job's name)", after(2, 70))
		assert.Equal(t, "some (a process with another secret used the job's name)", after(1, 70))
	})
}

func TestAJoinMessageFitsTheLeastMaxPayloadAndIsCheckedAgainstTheLimits(t *testing.T) {
	longest := joinMessage{kind: joinAbort, rank: 8191, size: 8192, from: own, text: strings.Repeat("x", 1000)}
	assert.Len(t, longest.message(), 512-tagSize)
	parses := func(body []byte) bool { _, ok := parseJoinMessage(body); return ok }
	body := longest.message()[bodyOffset:]
	assert.True(t, parses(body) && parses(body[:41]))
	assert.False(t, parses(body[:40]) || parses(append(body, 'x')))
	for _, bad := range []joinMessage{{rank: 2, size: 2, from: own}, {size: 8193, from: own}, {size: 2}} {
		assert.False(t, parses(bad.message()[bodyOffset:]), "%+v", bad)
	}
	assert.NotEqual(t, longest.message()[:bodyOffset], longest.message()[:bodyOffset], "a nonce must not come twice")
}
