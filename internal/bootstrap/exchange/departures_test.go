package exchange

import (
	"encoding/json"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An attendee is a rank that has joined, and listens to its launcher.
type attendee struct {
	*Presence
	heard chan string // each notice and its time; closed when the connection ends
}

func (s piped) attendAll() (all []attendee) {
	var conns []net.Conn
	for rank := range s.registry.size {
		conns = append(conns, s.arrive(rank, true))
	}
	began := time.Now()
	for _, conn := range conns {
		a := attendee{&Presence{conn: conn, notices: json.NewDecoder(conn), told: map[int]bool{}}, make(chan string, 16)}
		require.NoError(s.t, a.notices.Decode(new(outcome[int])))
		go func() {
			defer close(a.heard)
			a.Listen(func(rank int, cause error) { a.heard <- fmt.Sprintf("%v: rank %d: %v", time.Since(began), rank, cause) })
		}()
		all = append(all, a)
	}
	return all
}

// notes waits for the end of a's connection.
func (a attendee) notes() (all []string) {
	for note := range a.heard {
		all = append(all, note)
	}
	return all
}

func TestRanksHearOfEachThatLeavesWithoutClosing(t *testing.T) {
	withPipes(t, 6, func(t *testing.T, s piped) {
		ranks := s.attendAll()
		ranks[2].Close()
		ranks[3].Abandon()
		time.Sleep(100 * time.Millisecond)
		s.Exited(3, "exited with status 7")
		time.Sleep(time.Minute)
		ranks[4].Abandon()
		time.Sleep(time.Minute)
		ranks[5].Abandon() // too late for the launcher, which is ending
		synctest.Wait()
		began := time.Now()
		require.NoError(t, s.Close())
		assert.Zero(t, time.Since(began))

		want := []string{"200ms: rank 3: it exited with status 7 without calling Close", "1m0.3s: rank 4: it left without calling Close"}
		assert.Equal(t, want, ranks[0].notes())
		assert.Equal(t, want, ranks[1].notes())
		assert.Empty(t, ranks[2].notes())
	})
}

func TestARankIsJudgedByItsLastReportThoughAWriteToItFailsFirst(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		conn, other := net.Pipe()
		require.NoError(t, other.Close())
		m := &member{roll: newRoll(), hungUp: make(chan struct{})}
		time.AfterFunc(time.Second, func() {
			m.departure.Unclosed = true
			close(m.hungUp)
		})
		s.attend(conn, m)
		assert.Contains(t, string(m.roll.notices), "it left without calling Close")
	})
}

func TestTheLauncherLearnsWhatEachRankKnewBeforeItLeft(t *testing.T) {
	withPipes(t, 3, func(t *testing.T, s piped) {
		assert.Zero(t, s.Departure(0), "before it has joined")
		ranks := s.attendAll()
		for _, peer := range []int{2, 2, 1, 2} {
			ranks[0].Saw(peer)
		}
		ranks[0].Abandon()
		assert.Equal(t, Departure{Unclosed: true, Saw: []int{2, 1}}, s.Departure(0))

		ranks[1].Saw(0)
		ranks[1].Leave()
		ranks[1].Saw(2)
		ranks[1].Close()
		assert.Equal(t, Departure{Saw: []int{0}}, s.Departure(1))

		fmt.Fprint(ranks[2].conn, `{"later":"release"}{"saw":5}{"saw":6}{"saw":7}{"saw":8}{"closed":true}`)
		assert.Equal(t, Departure{Saw: []int{5, 6, 7}}, s.Departure(2), "no more than there are ranks")
	})
}

func TestTheLauncherWaitsASecondForARanksLastReports(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		ranks, began := s.attendAll(), time.Now()
		ranks[0].Saw(1)
		assert.Zero(t, s.Departure(0), "a child of the rank is still connected")
		assert.Equal(t, time.Second, time.Since(began))

		time.AfterFunc(900*time.Millisecond, ranks[0].Close)
		assert.Equal(t, Departure{Saw: []int{1}}, s.Departure(0))
		assert.Equal(t, 1900*time.Millisecond, time.Since(began))
	})
}

func TestOnlyARanksLastProgramCounts(t *testing.T) {
	withPipes(t, 1, func(t *testing.T, s piped) {
		s.attendAll()[0].Abandon()
		require.True(t, s.Departure(0).Unclosed)
		rest(t, s.arrive(0, false))
		assert.Zero(t, s.Departure(0))
	})
}

func TestARankThatGivesUpTooLateHasJoined(t *testing.T) {
	withPipes(t, 2, func(t *testing.T, s piped) {
		ranks := s.attendAll()
		_, err := ranks[0].conn.Write([]byte{0})
		require.NoError(t, err)
		ranks[0].Saw(1)
		ranks[0].Close()
		assert.Equal(t, Departure{Saw: []int{1}}, s.Departure(0))

		s.arrive(0, false)
		assert.Equal(t, bothMet, rest(t, s.arrive(1, false)), "the next exchange")
	})
}

func TestRanksThatAttendStayConnected(t *testing.T) {
	s := listen(t, 2)
	var ranks sync.WaitGroup
	for rank := range 2 {
		ranks.Go(func() {
			addrs, presence, err := Attend(t.Context(), s.config(rank), func(local net.IP) string { return fmt.Sprint(rank, " at ", local) })
			assert.Equal(t, []string{"0 at 127.0.0.1", "1 at 127.0.0.1"}, addrs)
			if !assert.NoError(t, err) || !assert.NotNil(t, presence) {
				return
			}
			if presence.Saw(1 - rank); rank == 0 {
				presence.Close()
			} else {
				presence.Abandon()
			}
		})
	}
	ranks.Wait()
	for rank := range 2 {
		m := s.registry.lastJoined(rank)
		require.NotNil(t, m)
		<-m.hungUp
		assert.Equal(t, Departure{Unclosed: rank == 1, Saw: []int{1 - rank}}, s.Departure(rank))
	}
}
