package exchange

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
)

// A pipeListener lets a server run in a synctest bubble.
type pipeListener struct {
	net.Listener
	conns  chan net.Conn
	errs   chan error
	closed context.Context
	close  context.CancelFunc
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case err := <-l.errs:
		return nil, err
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error { l.close(); return nil }

// A piped is a server whose ranks reach it through pipes.
type piped struct {
	*Server
	t *testing.T
}

func withPipes(t *testing.T, size int, test func(*testing.T, piped)) {
	synctest.Test(t, func(t *testing.T) {
		l := &pipeListener{conns: make(chan net.Conn), errs: make(chan error)}
		l.closed, l.close = context.WithCancel(context.Background())
		s := &Server{listener: l, secret: jobSecret, registry: registry{size: size, members: map[int]*member{}, joined: map[int]*member{}, exits: map[int]string{}}}
		s.life, s.end = context.WithCancel(context.Background())
		s.goroutines.Go(s.accept)
		t.Cleanup(func() {
			assert.NoError(t, s.Close())
			time.Sleep(stepTimeout) // for the last timers
		})
		test(t, piped{s, t})
	})
}

func (s piped) connect() net.Conn {
	ours, theirs := net.Pipe()
	s.t.Cleanup(func() { _ = ours.Close() })
	s.listener.(*pipeListener).conns <- theirs
	return ours
}

// arrive registers a rank, whose address is ten times its number.
func (s piped) arrive(rank int, stay bool) net.Conn {
	conn, c := s.connect(), Config{Secret: jobSecret, Rank: rank, Size: s.registry.size, stay: stay}
	require.NoError(s.t, prove(conn, c))
	require.NoError(s.t, register(conn, c, 10*rank))
	synctest.Wait()
	return conn
}

// failToAccept has that many accepts in a row fail.
func (s piped) failToAccept(times int, err error) {
	for range times {
		s.listener.(*pipeListener).errs <- err
	}
	synctest.Wait()
}

// rest reads conn until the server hangs up.
func rest(t *testing.T, conn net.Conn) string {
	text, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(text)
}

func errorIn(t *testing.T, conn net.Conn) string {
	var o outcome[int]
	require.NoError(t, json.NewDecoder(conn).Decode(&o))
	return o.Error
}

const bothMet = `{"cards":[0,10],"stay":true}`

// The launcher and the program may be of different releases.
func TestARankOfTheFirstReleaseIsAnsweredAndHungUpOn(t *testing.T) {
	withPipes(t, 1, func(t *testing.T, s piped) {
		conn := s.connect()
		require.NoError(t, secret.Offer(conn, jobSecret, []byte("fairmatch meeting point")))
		_, err := io.WriteString(conn, `{"version":1,"rank":0,"size":1,"card":"here"}`+"\n")
		require.NoError(t, err)
		assert.Equal(t, `{"cards":["here"],"stay":true}`, rest(t, conn))
		assert.Zero(t, s.Departure(0))
	})
}

func TestARegistrationCountsOnlyOnceItsLineHasEnded(t *testing.T) {
	withPipes(t, 1, func(t *testing.T, s piped) {
		conn, began := s.connect(), time.Now()
		require.NoError(t, secret.Offer(conn, jobSecret, []byte(binding)))
		_, err := io.WriteString(conn, `{"version":1,"rank":0,"size":1,"card":"here"}`)
		require.NoError(t, err)
		assert.Empty(t, rest(t, conn))
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestARankMayWaitForTheOthersAsLongAsItLikes(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		first := s.arrive(0, false)
		time.Sleep(time.Hour)
		second := s.arrive(1, false)
		assert.Equal(t, bothMet, rest(t, first))
		assert.Equal(t, bothMet, rest(t, second))
	})
}

func TestARankDoesNotWaitLongToBeGreeted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := net.Pipe()
		began := time.Now()
		assert.ErrorContains(t, prove(conn, Config{}), "timeout")
		assert.Equal(t, 10*time.Second, time.Since(began))
		assert.ErrorContains(t, register(conn, Config{}, 0), "timeout", "its registration has the same deadline")
	})
}

func TestCloseHangsUpOnRanksThatWait(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		conn := s.arrive(0, true)
		require.NoError(t, s.Close())
		assert.Empty(t, rest(t, conn))
	})
}

func TestCloseWaitsForAnOutcomeToBeReadButNotForEver(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		slow, deaf, began := s.arrive(0, false), s.arrive(1, false), time.Now()
		time.AfterFunc(stepTimeout/2, func() { assert.Equal(t, bothMet, rest(t, slow)) })
		require.NoError(t, s.Close())
		assert.Equal(t, stepTimeout, time.Since(began))
		assert.Empty(t, rest(t, deaf))
	})
}

func TestARefusedRankTakesNoOtherWithIt(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		first, twin := s.arrive(0, false), s.arrive(0, true)
		_, err := twin.Write([]byte{0})
		require.NoError(t, err)
		assert.Equal(t, `{"error":"another process has already joined as rank 0"}`, rest(t, twin))
		assert.Equal(t, bothMet, rest(t, s.arrive(1, false)))
		assert.Equal(t, bothMet, rest(t, first))
	})
}

func TestOnlyAWrongSecretCountsAsOne(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		require.NoError(t, s.connect().Close())
		for range 2 {
			conn := s.connect()
			require.ErrorIs(t, prove(conn, Config{Secret: "guess"}), secret.ErrMismatch)
			assert.Error(t, register(conn, Config{Rank: 1, Size: 2}, 0))
		}
		conn := s.arrive(0, false)
		_, err := conn.Write([]byte{0})
		require.NoError(t, err)
		assert.Equal(t, "rank 1 of 2 did not turn up before rank 0 stopped waiting (connections refused for a wrong secret: 2)", errorIn(t, conn))
	})
}

func TestALastingShortageOfDescriptorsEndsTheExchange(t *testing.T) {
	const ranOut = "the meeting point needs a file descriptor for each of 2 ranks, and its process has run out after 1: raise ulimit -n"
	for name, c := range map[string]struct {
		meanwhile func(s piped)
		want      string
	}{
		"lasting":       {func(s piped) { s.failToAccept(100, syscall.EMFILE) }, ranOut},
		"brief":         {func(s piped) { s.failToAccept(99, syscall.EMFILE) }, ""},
		"another error": {func(s piped) { s.failToAccept(200, syscall.ECONNABORTED) }, ""},
		"broken by another error": {func(s piped) {
			s.failToAccept(99, syscall.EMFILE)
			s.failToAccept(1, syscall.ECONNABORTED)
			s.failToAccept(99, syscall.EMFILE)
		}, ""},
		"broken by a connection": {func(s piped) {
			s.failToAccept(99, syscall.EMFILE)
			_ = s.connect().Close()
			synctest.Wait()
			s.failToAccept(99, syscall.EMFILE)
		}, ""},
		"while a stranger holds one": {func(s piped) {
			s.connect()
			s.failToAccept(200, syscall.EMFILE)
		}, ""},
	} {
		withPipes(t, 2, func(t *testing.T, s piped) {
			began := time.Now()
			s.failToAccept(200, syscall.EMFILE) // with no exchange to end
			first := s.arrive(0, false)
			assert.Equal(t, time.Second, time.Since(began), "a pause after each")
			c.meanwhile(s)
			assert.Equal(t, c.want, errorIn(t, s.arrive(1, false)), name)
			assert.Equal(t, c.want, errorIn(t, first), name)
		})
	}
}

func TestATakenAddressIsAnError(t *testing.T) {
	_, err := Listen(listen(t, 1).Addr().String(), 1, jobSecret)
	assert.ErrorContains(t, err, "bind")
}
