package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
	"github.com/fairmatch/fairmatch/pml"
)

// inOwnBubble is for a test that flushes. For that, nats.go keeps timers in a pool, so the
// process must run nothing outside the bubble.
func inOwnBubble(t *testing.T, test func(*testing.T)) {
	if proctest.Alone(t) {
		synctest.Test(t, test)
	}
}

// timeline returns each command's verb, with its time in whole milliseconds.
func timeline(began time.Time, commands []command) string {
	var words []string
	for _, c := range commands {
		words = append(words, fmt.Sprint(c.verb, "@", c.at.Sub(began).Milliseconds()))
	}
	return strings.Join(words, " ")
}

// The ping that follows each dial is nats.go's own.
func TestAServerIsLeftAfterTwoPingIntervalsWithNoSignOfLife(t *testing.T) {
	inOwnBubble(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			hung      bool
			option    Option
			meanwhile func(*Transport, *stub) // after two and a half seconds
			want      string
		}{
			"it answers":                    {want: "PING@1000 PING@2000 PING@3000 PING@4000 PING@5000"},
			"it hangs":                      {hung: true, want: "PING@1000 DIAL@3000 PING@3000 PING@4000"},
			"a pong is late":                {hung: true, meanwhile: func(_ *Transport, s *stub) { s.say("PONG") }, want: "PING@1000 PING@3000 DIAL@5000 PING@5000"},
			"data moves":                    {hung: true, meanwhile: func(t *Transport, _ *stub) { t.moved.Store(true) }, want: "PING@1000 DIAL@5000 PING@5000"},
			"the user allows three":         {hung: true, option: WithClient(natsgo.MaxPingsOutstanding(3)), want: "PING@1000 DIAL@4000 PING@4000 PING@5000"},
			"the user has nats.go ping":     {option: WithClient(natsgo.PingInterval(4 * time.Second)), want: "PING@4000"},
			"the user forbids reconnecting": {hung: true, option: WithClient(natsgo.NoReconnect()), want: "PING@1000"},
		} {
			s, options := &stub{maxPayload: 1000, hung: c.hung}, []Option{WithPeerTimeout(8 * time.Second)}
			if c.option != nil {
				options = append(options, c.option)
			}
			transport, began := connectToStub(t, s, 0, options...), time.Now()
			if time.Sleep(2500 * time.Millisecond); c.meanwhile != nil {
				c.meanwhile(transport, s)
			}
			time.Sleep(3 * time.Second)
			assert.Equal(t, c.want, timeline(began, s.heard()), name)
			if !transport.conn.Opts.AllowReconnect {
				assert.Equal(t, health{offline: true, closed: true, last: natsgo.ErrStaleConnection}, transport.health)
			}
			transport.disconnect()
		}
		assert.Equal(t, 250*time.Millisecond, (&config{peerTimeout: time.Second}).pingInterval(), "at the shortest")
	})
}

func TestHellosSlowDownAndARankThatGivesUpSaysSo(t *testing.T) {
	inOwnBubble(t, func(t *testing.T) {
		s, began := &stub{maxPayload: 1000}, time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 1200*time.Millisecond)
		defer cancel()
		_, err := Join(ctx, stubURL, 1, 2, "secret", s.option())
		assert.EqualError(t, err, `meet over NATS as job "job": rank 0 of 2 did not turn up, or has another secret, `+
			"and only it can tell who else is missing: context deadline exceeded")
		assert.Equal(t, "DIAL@0 SUB@0 PUB@0 PUB@4 PUB@10 PUB@19 PUB@32 PUB@52 PUB@83 PUB@128 PUB@197 PUB@299 PUB@453 PUB@683 PUB@933 PUB@1183 "+
			"PUB@1200 UNSUB@1200 PING@1200", timeline(began, s.heard()))
	})
}

func TestAJobOfOneWaitsForNobodyAndRunsItsTimers(t *testing.T) {
	inOwnBubble(t, func(t *testing.T) {
		s, began := &stub{maxPayload: 1000}, time.Now()
		transport, err := Join(t.Context(), stubURL, 0, 1, "secret", s.option())
		require.NoError(t, err)
		assert.Equal(t, "DIAL@0 SUB@0", timeline(began, s.heard()))
		transport.noteHealth(func(h *health) { h.offline = true })
		time.Sleep(110 * time.Millisecond)
		transport.noteHealth(func(h *health) { assert.Equal(t, 100*time.Millisecond, h.outage) })
		assert.NoError(t, transport.Close())
	})
}

func TestFramesFillTheLimitAndLongOnesWaitToLearnItAfterAReconnect(t *testing.T) {
	inOwnBubble(t, func(t *testing.T) {
		s := &stub{maxPayload: 1000}
		transport := connectToStub(t, s, 0)
		var err error
		transport.sealer, err = newSealer(&transport.config, token{})
		require.NoError(t, err)
		p := transport.peer(1)
		p.serial = 1 // as after the handshake
		transport.workers.Go(transport.publish)
		published := func() (what []string) {
			for _, c := range s.heard() {
				what = append(what, fmt.Sprint(c.verb, len(c.data)))
			}
			return what
		}
		sent := func(frameSize int) []string {
			require.NoError(t, transport.Send(1, pml.Header{}, make([]byte, frameSize-frameOverhead-prefixSize)))
			return published()
		}
		assert.Equal(t, []string{"PUB1000", "PUB63"}, sent(1001))

		require.NoError(t, transport.conn.ForceReconnect())
		assert.ElementsMatch(t, []string{"DIAL0", "PING0", "PUB62"}, published())
		assert.Equal(t, []string{"PUB512"}, sent(512))
		assert.Equal(t, []string{"PING0", "PUB513"}, sent(513))
		assert.Equal(t, []string{"PUB513"}, sent(513))

		s.announce(600)
		synctest.Wait()
		sent(100)
		assert.Equal(t, []string{"PUB600", "PUB63"}, sent(601))

		transport.mu.Lock()
		transport.reject(p, errors.New(strings.Repeat("x", 1000)))
		transport.mu.Unlock()
		assert.Equal(t, []string{"PUB600"}, published())
		assert.Empty(t, p.rejection, "it is never resent")
		assert.NoError(t, transport.Close())
	})
}

func TestAnAttemptToConnectThatASuspensionMayHaveSpoiledIsMadeAgain(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	attempts := failedDials(t, func(n int) {
		if n == 1 {
			time.Sleep(20 * time.Millisecond) // for dial to begin its wait
			proctest.Suspend(t, 600*time.Millisecond)
			time.Sleep(250 * time.Millisecond)
		}
	})
	assert.Greater(t, attempts, 1)
}

func TestAConnectionThatSurvivesASuspensionIsKept(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	o, attempts := natsgo.GetDefaultOptions(), 0
	o.Url, o.SkipHostLookup, o.Timeout = stubURL, true, time.Minute
	o.CustomDialer = dialerFunc(func() (net.Conn, error) {
		if attempts++; attempts == 1 {
			time.Sleep(20 * time.Millisecond) // for dial to begin its wait
			proctest.Suspend(t, 600*time.Millisecond)
		}
		return new(stub).Dial("", "")
	})
	conn, err := dial(t.Context(), o)
	require.NoError(t, err)
	conn.Close()
	assert.Equal(t, 1, attempts)
}
