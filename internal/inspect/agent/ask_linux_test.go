package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/internal/inspect"
)

// newJob returns a job with these ranks on this host. Nobody listens for them yet.
func newJob(size int, here ...int) Job {
	j := Job{JobID(rand.Text()), "app", size, map[int]address{}}
	for _, rank := range here {
		j.local[rank] = address{j.ID, rank, size, os.Getpid(), j.Program}
	}
	return j
}

// standIn takes an agent's place until stop is called, or the test ends. Started outside a bubble, it
// answers those inside in no time.
func standIn(t *testing.T, a address, reply func(q question, conn net.Conn)) (stop func()) {
	l, err := listen(a.String())
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			var q question
			if reply != nil && json.NewDecoder(conn).Decode(&q) == nil {
				reply(q, conn)
			}
			_ = conn.Close()
		}
	})
	stop = func() { _ = l.Close(); serving.Wait() }
	t.Cleanup(stop)
	return stop
}

func says(text string) func(question, net.Conn) {
	return func(_ question, conn net.Conn) { _, _ = io.WriteString(conn, text) }
}

func viewOf(rank, activity int) string {
	return fmt.Sprintf(`{"rank":%d,"view":{"rank":%[1]d,"activity":%d}}`, rank, activity)
}

func reasons(t *testing.T, j Job, timeout time.Duration) map[int]string {
	l := j.newLook(timeout, nil)
	l.take(t.Context())
	require.NoError(t, l.failure)
	return l.Reasons
}

func TestJobsAreFoundByTheirListeningSockets(t *testing.T) {
	want := []Job{newJob(3, 0, 2), newJob(1, 0), newJob(2, 1), newJob(2, 0)}
	slices.SortFunc(want, func(a, b Job) int { return strings.Compare(a.ID, b.ID) })
	for _, j := range want {
		for _, a := range j.local {
			standIn(t, a, nil)
		}
		standIn(t, address{j.ID, j.Size, j.Size, 1, "no-such-rank"}, nil)
	}
	deaf, err := net.ListenPacket("unixgram", prefix()+address{want[0].ID, 0, 9, 1, "deaf"}.String())
	require.NoError(t, err)
	defer deaf.Close()
	ours := func() []Job {
		jobs, err := Jobs()
		require.NoError(t, err)
		return slices.DeleteFunc(jobs, func(j Job) bool { return !slices.ContainsFunc(want, func(w Job) bool { return w.ID == j.ID }) })
	}
	assert.Equal(t, want, ours())

	standIn(t, address{want[0].ID, 7, 8, 1, "app"}, nil)
	assert.Len(t, ours(), 5, "a job of another size is another job")
}

func TestWhyARankOnThisHostGaveNoView(t *testing.T) {
	const hungUp, stranger = "it hung up, as a rank does that has just left", "its answer names a rank that is not in this job"
	j := newJob(7, 0, 1, 2, 3, 4, 5, 6)
	for rank, reply := range []func(question, net.Conn){
		says(viewOf(0, 0)), nil, says(""), func(q question, conn net.Conn) { says("?")(q, conn); _, _ = io.ReadAll(conn) }, says(viewOf(0, 0)), says(`{"rank":5,"view":{"rank":7}}`),
	} {
		standIn(t, j.local[rank], reply)
	}
	assert.Equal(t, map[int]string{
		1: hungUp, 2: hungUp, 3: "invalid character '?' looking for beginning of value", 4: stranger, 5: stranger, 6: hungUp,
	}, reasons(t, j, time.Minute))

	j = newJob(2, 0)
	standIn(t, j.local[0], func(_ question, conn net.Conn) { _, _ = io.ReadAll(conn) })
	assert.Equal(t, map[int]string{0: "no answer within 20ms", 1: "no rank on this host could pass the question on"}, reasons(t, j, 20*time.Millisecond))
}

func TestAStoppedProcessIsNotAsked(t *testing.T) {
	for name, traced := range map[string]bool{"by a signal": false, "by a debugger": true} {
		t.Run(name, func(t *testing.T) {
			child := exec.Command("sleep", "600")
			child.SysProcAttr = &syscall.SysProcAttr{Ptrace: traced}
			runtime.LockOSThread() // a debugger is a thread
			defer runtime.UnlockOSThread()
			if err := child.Start(); err != nil {
				t.Skip(err)
			}
			defer func() { _ = child.Process.Kill(); _ = child.Wait() }()
			require.NoError(t, child.Process.Signal(syscall.SIGSTOP))
			_, err := syscall.Wait4(child.Process.Pid, nil, syscall.WUNTRACED, nil)
			require.NoError(t, err)

			j := newJob(1)
			j.local[0] = address{j.ID, 0, 1, child.Process.Pid, "sleep"}
			assert.Equal(t, map[int]string{0: fmt.Sprintf("its process, %d, is stopped", child.Process.Pid)}, reasons(t, j, time.Minute))
		})
	}
}

func TestTheLowestRankThatIsOpenAsksThoseOfOtherHosts(t *testing.T) {
	j := newJob(7, 0, 1, 2, 3)
	var asked []question
	standIn(t, j.local[1], says(`{"rank":1,"view":{"rank":1,"closed":true}}`))
	standIn(t, j.local[3], says(viewOf(3, 30)))
	stop := standIn(t, j.local[2], func(q question, conn net.Conn) {
		if asked = append(asked, q); q.Others == nil {
			says(viewOf(2, 20))(q, conn)
		} else if says(viewOf(4, 40))(q, conn); len(q.Others) > 1 {
			says(`{"rank":5,"left":"rank 5 has failed"}`)(q, conn)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		report, err := j.Inspect(t.Context(), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, `silent: rank 0: it hung up, as a rank does that has just left
silent: rank 6: no answer to rank 2 within 1m0s
left: rank 1 has closed
left: rank 5 has failed
7 ranks: 3 outside the library, 2 silent, 2 gone. No message has moved for at least 0s.
`, report.String())
		assert.Equal(t, map[int]uint64{1: 0, 2: 20, 3: 30}, j.Pulse(t.Context(), time.Minute))
	})
	stop()
	assert.Equal(t, []question{
		{}, {Others: []int{4, 5, 6}, Timeout: time.Minute},
		{Before: map[int]uint64{2: 20}}, {Others: []int{4}, Timeout: time.Minute, Before: map[int]uint64{4: 40}},
		{Pulse: true},
	}, asked)
}

func TestARelayThatFailsIsNamedForTheRanksThatItLeftOut(t *testing.T) {
	j := newJob(4, 0)
	standIn(t, j.local[0], func(q question, conn net.Conn) {
		if says(viewOf(0, 0))(q, conn); q.Others != nil {
			says(viewOf(1, 0)+`{"rank":2,"left":"gone"}{`)(q, conn)
		}
	})
	assert.Equal(t, map[int]string{3: "rank 0 could not pass the question on: unexpected EOF"}, reasons(t, j, time.Minute))
}

func TestWhatFailsTheAskerIsAnError(t *testing.T) {
	j := newJob(1, 0)
	standIn(t, j.local[0], says(viewOf(0, 0)))
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), inspect.Pause/2)
		defer cancel()
		_, err := j.Inspect(ctx, time.Minute)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	synctest.Test(t, func(t *testing.T) {
		_, err := j.Inspect(t.Context(), time.Minute)
		require.ErrorIs(t, err, descriptors.ErrExhausted)
		_, err = Jobs()
		require.EqualError(t, err, "look for jobs: open /proc/net/unix: too many open files")
	})
}

func TestAStallIsToldAgainOnlyIfSomethingIsNew(t *testing.T) {
	waitsFor := func(source int) *inspect.View {
		return &inspect.View{Blocked: []inspect.Call{{Ops: []inspect.Op{{Stage: inspect.Posted, Peer: source}}}}}
	}
	j := newJob(2, 0)
	var mu sync.Mutex
	view, busy := waitsFor(0), false
	reply := func(q question, conn net.Conn) {
		mu.Lock()
		defer mu.Unlock()
		v := *view
		if busy && q.Before != nil {
			v.Activity++
		}
		_, _ = conn.Write(encode(answer{View: &v}))
	}
	stop := standIn(t, j.local[0], reply)
	outside, done := make(chan func()), make(chan struct{}) // for what must not run in the bubble
	defer close(outside)
	go func() {
		for f := range outside {
			f()
			done <- struct{}{}
		}
	}()
	restart := func() { standIn(t, j.local[0], reply) }

	var told []int
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		at := func(minute time.Duration, change func()) {
			time.AfterFunc(minute*time.Minute+30*time.Second, func() { mu.Lock(); change(); mu.Unlock() })
		}
		at(10, func() { view = waitsFor(1) })
		at(14, func() { busy = true })
		at(18, func() { busy = false })
		at(22, func() { view.Activity++ })
		at(28, func() { outside <- stop; <-done })
		at(29, func() { outside <- restart; <-done })
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Minute)
		defer cancel()
		WatchStalls(ctx, j.ID, 4*time.Minute, func(inspect.Report) { told = append(told, int(time.Since(start).Minutes())) })
	})
	assert.Equal(t, []int{5, 13, 27, 34}, told, "in minutes")
}

func TestAWatchWithNoPeriodStillPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Millisecond) // which passes only in a pause
		defer cancel()
		WatchStalls(ctx, newJob(1).ID, 0, func(inspect.Report) { t.Error("told of a job that is not there") })
	})
}

func TestAStallsGistIsWhatKindsOfThingAreWrongWithWhom(t *testing.T) {
	of := func(kind inspect.Kind, rank int, text string) string {
		return gist(inspect.Report{Findings: []inspect.Finding{{Kind: kind, Ranks: []int{rank}, Text: text}, {Kind: inspect.Waiting}}})
	}
	assert.Equal(t, of(inspect.Cycle, 0, "1s or more"), of(inspect.Cycle, 0, "2s or more"))
	assert.NotEqual(t, of(inspect.Cycle, 0, ""), of(inspect.Cycle, 1, ""))
	assert.NotEqual(t, of(inspect.Cycle, 0, ""), of(inspect.Deadlock, 0, ""))
}
