package exchange

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const jobSecret = "open sesame"

func listen(t *testing.T, size int) *Server {
	s, err := Listen("127.0.0.1:0", size, jobSecret)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func (s *Server) config(rank int) Config {
	return Config{Address: s.Addr().String(), Secret: jobSecret, Rank: rank, Size: s.registry.size}
}

// await returns once that many ranks are waiting.
func (s *Server) await(t *testing.T, members int) {
	require.Eventually(t, func() bool {
		s.registry.mu.Lock()
		defer s.registry.mu.Unlock()
		return len(s.registry.members) == members
	}, time.Minute, time.Millisecond)
}

func (s *Server) dial(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", s.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// exchange starts a rank whose address is ten times its number, and returns a
// function that waits for its result.
func start(ctx context.Context, t Config) func() ([]int, error) {
	var addrs []int
	done := make(chan error, 1)
	go func() {
		var err error
		addrs, err = Addresses(ctx, t, func(net.IP) int { return 10 * t.Rank })
		done <- err
	}()
	return func() ([]int, error) { err := <-done; return addrs, err }
}

// complete brings the ranks that have not yet come, and checks that all succeed.
func (s *Server) complete(t *testing.T, early ...func() ([]int, error)) {
	var want []int
	for rank := range s.registry.size {
		if want = append(want, 10*rank); rank >= len(early) {
			early = append(early, start(t.Context(), s.config(rank)))
		}
	}
	for _, result := range early {
		addrs, err := result()
		require.NoError(t, err)
		require.Equal(t, want, addrs)
	}
}

func TestRanksMeetAndMayMeetAgain(t *testing.T) {
	s := listen(t, 64)
	s.complete(t)
	s.complete(t)
}

func TestWhenOneGivesUpAllNameTheSameMissingRanks(t *testing.T) {
	s := listen(t, 5)
	ctx, giveUp := context.WithCancel(t.Context())
	patient, impatient := start(t.Context(), s.config(0)), start(ctx, s.config(2))
	s.await(t, 2)
	giveUp()

	const want = "ranks 1, 3, 4 of 5 did not turn up before rank 2 stopped waiting"
	_, err := impatient()
	assert.ErrorContains(t, err, want)
	assert.ErrorIs(t, err, context.Canceled)
	_, err = patient()
	assert.EqualError(t, err, want)
	_, err = start(t.Context(), s.config(1))()
	assert.EqualError(t, err, want, "a latecomer")
}

func TestARankThatGivesUpAsItArrivesLearnsWhoIsMissing(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	_, err := Addresses(ctx, listen(t, 2).config(0), func(net.IP) int { giveUp(); return 0 })
	assert.ErrorContains(t, err, "rank 1 of 2 did not turn up")
}

func TestARankThatHasExitedIsNotWaitedFor(t *testing.T) {
	s := listen(t, 3)
	early := start(t.Context(), s.config(0))
	s.await(t, 1)
	s.Exited(2, "exited with status 7")
	s.Exited(0, "exited with status 1")
	for _, result := range []func() ([]int, error){early, start(t.Context(), s.config(1))} {
		_, err := result()
		assert.EqualError(t, err, "rank 2 of 3 did not turn up: it exited with status 7")
	}
}

func TestARankThatDiesWhileWaitingMayComeAgain(t *testing.T) {
	s := listen(t, 2)
	conn := s.dial(t)
	require.NoError(t, prove(conn, s.config(1)))
	require.NoError(t, register(conn, s.config(1), -1))
	s.await(t, 1)
	require.NoError(t, conn.Close())
	s.await(t, 0)
	s.complete(t)
}

func TestAWrongConfigIsRefusedAndTheJobGoesOn(t *testing.T) {
	s := listen(t, 2)
	first := start(t.Context(), s.config(0))
	s.await(t, 1)
	for want, spoil := range map[string]func(*Config){
		"same secret":                 func(t *Config) { t.Secret = "guess" },
		"already joined as rank 0":    func(t *Config) { t.Rank = 0 },
		"of 2 ranks, not for rank 1 ": func(t *Config) { t.Size = 3 },
		"not for rank 2 of 2":         func(t *Config) { t.Rank = 2 },
		"not for rank -1 of 2":        func(t *Config) { t.Rank = -1 },
	} {
		config := s.config(1)
		spoil(&config)
		_, err := start(t.Context(), config)()
		assert.ErrorContains(t, err, want)
	}
	s.complete(t, first)
}

func TestAWrongSecretIsMentionedToThoseWhoWaited(t *testing.T) {
	s := listen(t, 2)
	config := s.config(1)
	config.Secret = "guess"
	_, err := start(t.Context(), config)()
	require.ErrorIs(t, err, secret.ErrMismatch)

	ctx, giveUp := context.WithCancel(t.Context())
	result := start(ctx, s.config(0))
	s.await(t, 1)
	require.Eventually(t, func() bool {
		s.registry.mu.Lock()
		defer s.registry.mu.Unlock()
		return s.registry.wrongSecrets == 1
	}, time.Minute, time.Millisecond)
	giveUp()
	_, err = result()
	assert.ErrorContains(t, err, "refused for a wrong secret: 1")
}

// dropped reads to the end of conn, which must come before the server's own
// patience could have brought it.
func dropped(t *testing.T, conn net.Conn) string {
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(stepTimeout/2)))
	answer, err := io.ReadAll(conn)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	return string(answer)
}

func TestABadArrivalIsDroppedAndTheJobGoesOn(t *testing.T) {
	s := listen(t, 2)
	for registration, want := range map[string]string{
		"garbage\n":                            "^$",
		strings.Repeat("[", 2*maxRegistration): "^$",
		`{"version":99,"size":2}` + "\n":       "speaks version 1, and this rank 99",
	} {
		conn := s.dial(t)
		require.NoError(t, secret.Offer(conn, jobSecret, []byte(binding)))
		_, err := io.WriteString(conn, registration)
		require.NoError(t, err)
		assert.Regexp(t, want, dropped(t, conn))
	}
	s.complete(t)
}

func TestSilentConnectionsAreBoundedAndKeepNoRankOut(t *testing.T) {
	s := listen(t, 2)
	first := start(t.Context(), s.config(0))
	s.await(t, 1)
	oldest := s.dial(t)
	for range maxUnauthenticated {
		s.dial(t)
	}
	assert.Empty(t, dropped(t, oldest))
	s.complete(t, first)
}

func TestASilentConnectionEndsWithItsTimeOrWithTheServer(t *testing.T) {
	for _, life := range []time.Duration{time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			s, began := &Server{secret: jobSecret}, time.Now()
			s.life, s.end = context.WithTimeout(t.Context(), life)
			defer s.end()
			conn, _ := net.Pipe()
			_, ok := s.authenticate(conn, bufio.NewReader(conn))
			assert.False(t, ok)
			assert.Equal(t, min(life, stepTimeout), time.Since(began))

			require.NoError(t, conn.Close())
			_, ok = s.authenticate(conn, bufio.NewReader(conn))
			assert.False(t, ok, "nor is one that has been dropped let in")
		})
	}
}

func TestAMeetingPointThatNeverAnswers(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = start(ctx, Config{Address: mute.Addr().String(), Secret: jobSecret, Rank: 1, Size: 2})()
	assert.ErrorIs(t, err, ErrUnreachable)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
