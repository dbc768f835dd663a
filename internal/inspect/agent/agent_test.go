package agent

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
)

// A fakeRank is rank 1 of 5. Its activity is always 0.
type fakeRank struct {
	mu       sync.Mutex
	name     string        // of its communicator
	slowness time.Duration // of a view
	stamps   int
	limit    time.Time
	sent     []sentNote
	left     map[int]string
	hear     func(src int, note []byte)
}

type sentNote struct {
	dst  int
	note string
}

func (f *fakeRank) with(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fakeRank) Stamp() uint64                 { f.with(func() { f.stamps++ }); return 0 }
func (f *fakeRank) OnNote(hear func(int, []byte)) { f.hear = hear }
func (f *fakeRank) Left(rank int) (how string)    { f.with(func() { how = f.left[rank] }); return how }
func (f *fakeRank) SendNote(dst int, n []byte) {
	f.with(func() { f.sent = append(f.sent, sentNote{dst, string(n)}) })
}

func (f *fakeRank) View(limit time.Time) *inspect.View {
	time.Sleep(f.slowness)
	f.with(func() { f.limit = limit })
	return &inspect.View{Rank: 1, Comms: []inspect.Comm{{ID: f.name}}}
}

// notes returns those that have been sent since it was last called.
func (f *fakeRank) notes() (sent []sentNote) {
	synctest.Wait()
	f.with(func() { sent, f.sent = f.sent, nil })
	return sent
}

// withAgent runs a test in virtual time, on an agent that has no socket. Its job ends in an hour.
func withAgent(t *testing.T, test func(t *testing.T, a *Agent, f *fakeRank)) {
	synctest.Test(t, func(t *testing.T) {
		f := new(fakeRank)
		a, err := Start(f, strings.Repeat("too long", 20), 1, 5, time.Now().Add(time.Hour))
		require.Error(t, err)
		defer a.Close()
		test(t, a, f)
	})
}

// connect writes a question, if there is one. The channel has how long the agent served it.
func connect(t *testing.T, a *Agent, question string) (net.Conn, <-chan time.Duration) {
	near, far := net.Pipe()
	start, served := time.Now(), make(chan time.Duration, 1)
	go func() { a.serve(far); served <- time.Since(start) }()
	if question != "" {
		_, err := io.WriteString(near, question)
		require.NoError(t, err)
	}
	return near, served
}

func readAll(t *testing.T, conn net.Conn) string {
	text, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(text)
}

func TestAnAgentStampsItsRankEachSecondUntilItCloses(t *testing.T) {
	withAgent(t, func(t *testing.T, a *Agent, f *fakeRank) {
		time.Sleep(3500 * time.Millisecond)
		f.slowness = time.Minute
		f.hear(0, note(asks, 1, []byte("{}")))
		a.Close()
		assert.Len(t, f.sent, 1, "it waits for an answer in progress")
		assert.Equal(t, 3, f.stamps)
		assert.Nil(t, f.hear)
	})
}

func TestStacksAreTakenOnlyAtASecondLookThatFindsNoChange(t *testing.T) {
	withAgent(t, func(t *testing.T, a *Agent, f *fakeRank) {
		host, _ := os.Hostname()
		for question, stacks := range map[string]bool{`{}`: false, `{"before":{"0":0}}`: false, `{"before":{"1":7}}`: false, `{"before":{"1":0}}`: true} {
			conn, _ := connect(t, a, question)
			var got answer
			require.NoError(t, json.Unmarshal([]byte(readAll(t, conn)), &got))
			assert.Equal(t, stacks, got.View.Goroutines != nil, question)
			got.View.Goroutines = nil
			assert.Equal(t, answer{Rank: 1, View: &inspect.View{Rank: 1, Host: host, PID: os.Getpid(), Comms: []inspect.Comm{{}}}}, got)
		}
		assert.Equal(t, time.Hour, time.Until(f.limit))

		conn, _ := connect(t, a, `{"pulse":true}`)
		assert.JSONEq(t, `{"rank":1,"view":{"rank":1,"activity":0,"comms":null}}`, readAll(t, conn))
	})
}

func TestAnAgentHangsUpOnWhoeverDoesNotGoOn(t *testing.T) {
	withAgent(t, func(t *testing.T, a *Agent, _ *fakeRank) {
		for question, want := range map[string]time.Duration{"": 10 * time.Second, "nonsense": 0, `{"timeout":3000000000}`: 13 * time.Second} {
			conn, served := connect(t, a, question)
			assert.Equal(t, want, <-served, question)
			assert.Empty(t, readAll(t, conn))
		}
		_, asking := connect(t, a, "")
		_, relaying := connect(t, a, `{"others":[0],"timeout":60000000000}`)
		time.Sleep(time.Second)
		a.Close()
		assert.Equal(t, []time.Duration{time.Second, time.Second}, []time.Duration{<-asking, <-relaying})
	})
}

type failingListener struct {
	net.Listener
	tries int
}

func (l *failingListener) Accept() (net.Conn, error) {
	l.tries++
	return nil, errors.New("too many open files")
}
func (l *failingListener) Close() error { return nil }

func TestAnAgentKeepsTryingToAccept(t *testing.T) {
	withAgent(t, func(t *testing.T, a *Agent, _ *fakeRank) {
		l := new(failingListener)
		a.listener = l
		a.goroutines.Go(a.accept)
		time.Sleep(950 * time.Millisecond)
		a.Close()
		assert.Equal(t, 10, l.tries)
	})
}

func TestARelayPassesOnEachAnswerWholeAndOnce(t *testing.T) {
	withAgent(t, func(t *testing.T, a *Agent, f *fakeRank) {
		conn, served := connect(t, a, `{"others":[4,-1,0,1,5,0,2],"timeout":60000000000,"before":{"2":7,"3":8}}`)
		assert.Equal(t, []sentNote{{0, "Q\x01\x00\x00\x00{}"}, {2, "Q\x01\x00\x00\x00" + `{"before":{"2":7}}`}, {4, "Q\x01\x00\x00\x00{}"}}, f.notes())
		for _, n := range []struct {
			src  int
			note []byte
		}{
			{0, note(answersMore, 1, []byte("ze"))}, {2, note(answersLast, 1, []byte("two "))}, {0, note(answersMore, 1, []byte("ro "))},
			{0, []byte("A\x01\x00\x00")}, {0, note('?', 1, []byte("odd "))}, {0, note(answersLast, 2, []byte("late "))},
			{3, note(answersMore, 1, []byte("not "))}, {3, note(answersLast, 1, []byte("asked "))}, {2, note(answersLast, 1, []byte("again "))},
			{0, note(answersLast, 1, nil)},
		} {
			f.hear(n.src, n.note)
		}
		f.with(func() { f.left = map[int]string{2: "too late", 4: "gone"} })
		assert.Equal(t, `two zero {"rank":4,"left":"gone"}`, readAll(t, conn))
		assert.Equal(t, 20*time.Millisecond, <-served)

		conn, served = connect(t, a, `{"others":[3],"timeout":1000000000}`)
		assert.Equal(t, []sentNote{{3, "Q\x02\x00\x00\x00{}"}}, f.notes())
		assert.Empty(t, readAll(t, conn))
		assert.Equal(t, time.Second, <-served)
		assert.Empty(t, a.rounds)
	})
}

func TestALongAnswerGoesInSeveralNotes(t *testing.T) {
	withAgent(t, func(t *testing.T, a *Agent, f *fakeRank) {
		const part, more, last = 32 << 10, "M\x09\x00\x00\x00", "A\x09\x00\x00\x00"
		f.name = strings.Repeat("x", 2*part-len(a.answer(question{})))
		whole := string(a.answer(question{}))
		f.hear(3, note(asks, 9, []byte("{}")))
		assert.Equal(t, []sentNote{{3, more + whole[:part]}, {3, last + whole[part:]}}, f.notes())

		f.hear(3, note(asks, 9, []byte("nonsense")))
		assert.Empty(t, f.notes())
	})
}
