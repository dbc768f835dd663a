package exchange

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
)

// scripted serves one connection with each step. It returns the config of rank 1 of 2, and a
// function that waits for the last step.
func scripted(t *testing.T, steps ...func(net.Conn)) (c Config, wait func()) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	done := make(chan struct{})
	t.Cleanup(func() { _ = l.Close(); <-done })
	go func() {
		defer close(done)
		for _, step := range steps {
			if conn, err := l.Accept(); assert.NoError(t, err) {
				step(conn)
				_ = conn.Close()
			}
		}
	}()
	return Config{Address: l.Addr().String(), Secret: jobSecret, Rank: 1, Size: 2}, func() { <-done }
}

// greet returns a rank's registration.
func greet(t *testing.T, conn net.Conn) string {
	assert.NoError(t, secret.Accept(conn, jobSecret, []byte(binding)))
	line, err := bufio.NewReader(conn).ReadString('\n')
	assert.NoError(t, err)
	return line
}

// answering gives an outcome, and waits until the rank hangs up.
func answering(t *testing.T, outcome string) func(net.Conn) {
	return func(conn net.Conn) {
		greet(t, conn)
		fmt.Fprint(conn, outcome)
		dropped(t, conn)
	}
}

func hangUp(conn net.Conn) { _, _ = io.ReadFull(conn, make([]byte, 32)) }

func seven(net.IP) int { return 7 }

func TestARankHangsUpUnlessBothEndsSayStay(t *testing.T) {
	c, wait := scripted(t, answering(t, `{"cards":[3,7],"stay":true}`), answering(t, `{"cards":[4,7]}`))
	addrs, err := Addresses(t.Context(), c, seven)
	require.NoError(t, err)
	assert.Equal(t, []int{3, 7}, addrs)

	addrs, presence, err := Attend(t.Context(), c, seven)
	require.NoError(t, err)
	assert.Equal(t, []int{4, 7}, addrs)
	assert.Nil(t, presence)
	presence.Abandon()
	wait()
}

func TestWhatARankAndItsLauncherSayToEachOther(t *testing.T) {
	c, wait := scripted(t, func(conn net.Conn) {
		assert.Equal(t, `{"version":1,"rank":1,"size":2,"card":7,"stay":true}`+"\n", greet(t, conn))
		fmt.Fprint(conn, `{"cards":[3,7],"stay":true}{"rank":0,"cause":"it left"}`)
		assert.Equal(t, `{"saw":0}`+"\n"+`{"closed":true}`+"\n", dropped(t, conn))
	})
	_, presence, err := Attend(t.Context(), c, seven)
	require.NoError(t, err)
	presence.Listen(func(rank int, cause error) {
		assert.EqualError(t, cause, "it left")
		presence.Saw(rank)
		presence.Close()
	})
	wait()
}

func TestAnOutcomeForAJobOfAnotherSizeIsRefused(t *testing.T) {
	for cards, n := range map[string]int{"[3]": 1, "[3,7,9]": 3} {
		c, wait := scripted(t, answering(t, `{"cards":`+cards+`,"stay":true}`))
		_, presence, err := Attend(t.Context(), c, seven)
		assert.EqualError(t, err, fmt.Sprintf("meet at %s: got %d cards for 2 ranks", c.Address, n))
		assert.Nil(t, presence)
		wait()
	}
}

func TestARankDialsAgainUntilItIsAnswered(t *testing.T) {
	c, _ := scripted(t, hangUp, func(conn net.Conn) { greet(t, conn) }, answering(t, `{"stay":true,"cards":"none"}`), answering(t, `{"cards":[3,7]}`))
	addrs, _, err := Attend(t.Context(), c, seven)
	require.NoError(t, err)
	assert.Equal(t, []int{3, 7}, addrs)
}

func TestARankThatIsNeverAnsweredNamesTheMostTellingFailure(t *testing.T) {
	for want, before := range map[string][]func(net.Conn){
		"it took the connection, but did not greet this rank":  nil,
		"prove the secret: EOF":                                {hangUp},
		"invalid character '!' looking for beginning of value": {hangUp, answering(t, "!")},
	} {
		ctx, giveUp := context.WithCancel(t.Context())
		c, wait := scripted(t, append(before, func(conn net.Conn) {
			hangUp(conn)
			giveUp()
			dropped(t, conn)
		})...)
		_, err := Addresses(ctx, c, seven)
		assert.EqualError(t, err, fmt.Sprintf("no answer from the meeting point at %s (%s): context canceled", c.Address, want))
		wait()
	}
}

// An overdue context's deadline can pass before its timer has fired.
type overdue struct {
	context.Context
	passed atomic.Bool
}

func (c *overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), c.passed.Load() }

func TestADialThatTheDeadlineCutsShortHidesNoEarlierFailure(t *testing.T) {
	inner, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	ctx := &overdue{Context: inner}
	c, _ := scripted(t, hangUp, func(conn net.Conn) {
		hangUp(conn)
		ctx.passed.Store(true)
		time.AfterFunc(50*time.Millisecond, giveUp)
	})
	_, err := Addresses(ctx, c, seven)
	assert.ErrorIs(t, err, io.EOF)
}

func TestAnOutcomeThatCrossesARanksGivingUpCounts(t *testing.T) {
	t.Parallel()
	ctx, giveUp := context.WithCancel(t.Context())
	c, wait := scripted(t, func(conn net.Conn) {
		greet(t, conn)
		giveUp()
		word := []byte{9}
		_, _ = conn.Read(word)
		assert.Equal(t, []byte{0}, word)
		fmt.Fprint(conn, `{"cards":[3,7],"stay":true}`)
		said, _ := io.ReadAll(conn)
		assert.Equal(t, `{"closed":true}`+"\n", string(said))
	})
	addrs, presence, err := Attend(ctx, c, seven)
	require.NoError(t, err)
	assert.Equal(t, []int{3, 7}, addrs)
	time.Sleep(giveUpTimeout) // which no longer applies
	presence.Close()
	wait()
}

func TestARankThatHasGivenUpDoesNotWaitForEverToHearWhoWasMissing(t *testing.T) {
	t.Parallel()
	ctx, giveUp := context.WithCancel(t.Context())
	c, _ := scripted(t, func(conn net.Conn) {
		greet(t, conn)
		giveUp()
		_, _ = io.Copy(io.Discard, conn)
	})
	_, err := Addresses(ctx, c, seven)
	assert.ErrorIs(t, err, ErrUnreachable)
	assert.ErrorContains(t, err, "i/o timeout")
}

func TestAnAddressThatIsNoJSONIsNamed(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	_, err := Addresses(ctx, listen(t, 1).config(0), func(net.IP) chan int { giveUp(); return nil })
	assert.ErrorContains(t, err, "unsupported type: chan int")
}
