package pmi

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A launcher answers in Hydra's words, and reads as strictly as Slurm. The real
// mpiexec is in package launch's tests.
type launcher struct {
	t       *testing.T
	size    int
	replies map[string]string // in place of the usual ones, by command

	mu              sync.Mutex
	pending, values map[string]string
	names           map[string]bool
	waiting         []net.Conn
	finalized       int
	heard           string
}

func newLauncher(t *testing.T, size int, replies map[string]string) *launcher {
	return &launcher{
		t: t, size: size, replies: replies,
		pending: map[string]string{}, values: map[string]string{}, names: map[string]bool{},
	}
}

func (l *launcher) connect() Conn {
	ours, theirs := net.Pipe()
	l.t.Cleanup(func() { _ = theirs.Close() })
	go func() {
		defer ours.Close()
		buf := make([]byte, maxCommand)
		for {
			n, err := ours.Read(buf)
			if err != nil {
				return
			}
			assert.Regexp(l.t, `^cmd=\w+( \w+=[^ =\n]+)*\n$`, string(buf[:n]), "one whole command to a write")
			answer := l.answer(ours, string(buf[:n]))
			if answer == "hang up" {
				return
			}
			if answer != "" {
				_, _ = io.WriteString(ours, answer+"\n")
			}
		}
	}()
	return theirs
}

func (l *launcher) answer(conn net.Conn, line string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard += line
	c := parse(line)
	if answer, ok := l.replies[c["cmd"]]; ok {
		return answer
	}
	switch c["cmd"] {
	case "init":
		assert.Equal(l.t, "cmd=init pmi_version=1 pmi_subversion=1\n", line)
		return "cmd=response_to_init pmi_version=1 pmi_subversion=2 rc=0"
	case "get_maxes":
		return "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024"
	case "get_my_kvsname":
		return "cmd=my_kvsname kvsname=kvs_7"
	case "put":
		l.pending[c["key"]] = c["value"]
		return "cmd=put_result rc=0 msg=success"
	case "get":
		if value, ok := l.values[c["key"]]; ok {
			return "cmd=get_result rc=0 msg=success value=" + value
		}
		return "cmd=get_result rc=-1 msg=key_not_found"
	case "publish_name":
		l.names[c["service"]] = true
		return "cmd=publish_result info=ok rc=0 msg=success"
	case "lookup_name":
		if l.names[c["service"]] {
			return "cmd=lookup_result port=here info=ok rc=0 msg=success"
		}
		return "cmd=lookup_result info=fail"
	case "barrier_in":
		if l.waiting = append(l.waiting, conn); len(l.waiting) == l.size {
			maps.Copy(l.values, l.pending)
			for _, w := range l.waiting {
				_, _ = io.WriteString(w, "cmd=barrier_out\n")
			}
			l.waiting = nil
		}
		return ""
	}
	l.finalized++
	return "cmd=finalize_ack"
}

// converse returns the broadcast value, and then the gathered ones.
func (l *launcher) converse(rank int, value string) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	c, err := Init(ctx, l.connect(), rank, l.size)
	if err != nil {
		return nil, err
	}
	first, err := c.Broadcast(ctx, []byte(value+"!"))
	if err != nil {
		return nil, err
	}
	all, err := c.Gather(ctx, []byte(value))
	if err != nil {
		return nil, err
	}
	return append([][]byte{first}, all...), c.Finalize(ctx)
}

var noNameService = map[string]string{"publish_name": "cmd=publish_result rc=-1 msg=not_implemented"}

func TestRanksExchangeAnyBytes(t *testing.T) {
	for _, replies := range []map[string]string{nil, noNameService} {
		synctest.Test(t, func(t *testing.T) {
			l := newLauncher(t, 3, replies)
			var ranks sync.WaitGroup
			for rank := range l.size {
				ranks.Go(func() {
					got, err := l.converse(rank, fmt.Sprintf("a b=\n%d", rank))
					assert.NoError(t, err)
					assert.Equal(t, [][]byte{[]byte("a b=\n0!"), []byte("a b=\n0"), []byte("a b=\n1"), []byte("a b=\n2")}, got)
				})
			}
			ranks.Wait()
			assert.Equal(t, l.size, l.finalized)
		})
	}
}

// Ranks of one job may be of different releases, so the keys are fixed.
func TestWhatARankSaysToItsLauncher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLauncher(t, 1, nil)
		c, err := Init(t.Context(), l.connect(), 0, 1)
		require.NoError(t, err)
		_, err = c.Broadcast(t.Context(), []byte("a"))
		require.NoError(t, err)
		c.NoNames = true
		_, err = c.Gather(t.Context(), []byte("b"))
		require.NoError(t, err)
		require.NoError(t, c.Finalize(t.Context()))
		assert.Equal(t, `cmd=init pmi_version=1 pmi_subversion=1
cmd=get_maxes
cmd=get_my_kvsname
cmd=put kvsname=kvs_7 key=fairmatch-1-0 value=YQ
cmd=publish_name service=fairmatch-1-0-kvs_7 port=here
cmd=barrier_in
cmd=get kvsname=kvs_7 key=fairmatch-1-0
cmd=put kvsname=kvs_7 key=fairmatch-2-0 value=Yg
cmd=barrier_in
cmd=get kvsname=kvs_7 key=fairmatch-2-0
cmd=finalize
`, l.heard)
	})
}

func TestAValueAndACommandMayFillTheirLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := Init(t.Context(), newLauncher(t, 1, map[string]string{"get_maxes": "cmd=maxes vallen_max=8"}).connect(), 0, 1)
		require.NoError(t, err)
		assert.NoError(t, c.put(t.Context(), []byte("12345")))
		assert.EqualError(t, c.put(t.Context(), []byte("123456")), "PMI put: the value takes 8 bytes, and the launcher allows 7")

		longest := "key=" + strings.Repeat("k", 1023-len("cmd=put key=\n"))
		_, err = c.call(t.Context(), "put_result", "put", longest)
		assert.NoError(t, err)
		_, err = c.call(t.Context(), "put_result", "put", longest+"k")
		assert.EqualError(t, err, "PMI put: the command takes 1024 bytes, and the limit is 1023")
	})
}

func TestTheSearchForMissingRanksIsShortAndOnlyWhereItCanTell(t *testing.T) {
	const vague = "not all 2 ranks turned up, and the launcher does not say which: context deadline exceeded"
	for _, c := range []struct {
		noNames bool
		lookup  string
		want    string
		took    time.Duration
	}{
		{false, "cmd=lookup_result rc=1", "ranks 0, 1 of 2 did not turn up: context deadline exceeded", 0},
		{false, "cmd=lookup_result rc=0", vague, 0},
		{false, "", vague, 2 * time.Second},
		{true, "", vague, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began, l := time.Now(), newLauncher(t, 2, map[string]string{"lookup_name": c.lookup})
			client, err := Init(ctx, l.connect(), 1, 2)
			require.NoError(t, err)
			client.NoNames = c.noNames
			_, err = client.Broadcast(ctx, []byte("not rank 0's"))
			assert.EqualError(t, err, c.want)
			assert.Equal(t, time.Minute+c.took, time.Since(began))
			assert.Empty(t, l.pending)
		})
	}
}

func TestMissingRanksAreNamedWhereTheLauncherCanTell(t *testing.T) {
	const vague = "not all 4 ranks turned up"
	for _, c := range []struct {
		replies map[string]string
		want    string
	}{
		{nil, "ranks 1, 3 of 4 did not turn up"},
		{noNameService, vague},
		{map[string]string{"lookup_name": ""}, vague},
		{map[string]string{"lookup_name": "cmd=barrier_out"}, vague},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLauncher(t, 4, c.replies)
			var ranks sync.WaitGroup
			for _, rank := range []int{0, 2} {
				ranks.Go(func() {
					_, err := l.converse(rank, "x")
					assert.ErrorContains(t, err, c.want)
					assert.ErrorIs(t, err, context.DeadlineExceeded)
				})
			}
			ranks.Wait()
			assert.Zero(t, l.finalized, "so that the launcher ends the job")
		})
	}
}

func TestALauncherThatMisbehavesGivesAnErrorWithoutTheValue(t *testing.T) {
	for _, c := range []struct{ command, reply, want string }{
		{"init", "hang up", "once this rank has joined"},
		{"init", "", "PMI init: the launcher did not answer: context deadline exceeded"},
		{"init", "cmd=response_to_init rc=-1", "PMI init: the launcher refused: rc=-1"},
		{"init", "hello", `answered "", not "response_to_init"`},
		{"init", strings.Repeat("x", 10_000), "no end of line"},
		{"get_maxes", "cmd=maxes", "bad vallen_max"},
		{"get_maxes", "cmd=maxes vallen_max=8", "the launcher allows 7"},
		{"get_my_kvsname", "cmd=my_kvsname kvsname=" + strings.Repeat("k", 1000), "the limit is 1023"},
		{"put", "cmd=put_result rc=1 msg=full", "PMI put: the launcher refused: rc=1 full"},
		{"get_maxes", "hang up", "PMI get_maxes: the launcher has hung up: EOF"},
		{"get_my_kvsname", "hang up", "PMI get_my_kvsname: the launcher has hung up: EOF"},
		{"publish_name", "hang up", "PMI publish_name: the launcher has hung up: EOF"},
		{"get", "cmd=get_result rc=-1 msg=lost", "read what rank 0 has shared: PMI get: the launcher refused: rc=-1 lost"},
		{"finalize", "cmd=finalize_ack rc=1", "PMI finalize: the launcher refused: rc=1"},
		{"barrier_in", "hang up", "PMI barrier_in: the launcher has hung up"},
		{"get", "cmd=get_result rc=0 value=*", "what rank 0 has shared"},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := newLauncher(t, 1, map[string]string{c.command: c.reply}).converse(0, "secret")
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), encoding.EncodeToString([]byte("secret")))
		})
	}
}

func TestNoAnswerIsAwaitedToACommandThatWasNotSent(t *testing.T) {
	ours, theirs := net.Pipe()
	require.NoError(t, theirs.Close())
	_, err := Init(t.Context(), ours, 0, 2)
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
