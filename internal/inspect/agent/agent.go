package agent

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fairmatch/fairmatch/internal/inspect"
)

const (
	// stampPeriod is how closely a report knows when a wait began.
	stampPeriod = time.Second
	// stepTimeout bounds a question's coming, and its answers' going.
	stepTimeout = 10 * time.Second
)

// A question is one line of JSON from whoever asks. An answer comes back for each rank that gives one.
type question struct {
	// Pulse asks for the agent's own activity, and nothing else.
	Pulse bool `json:"pulse,omitempty"`
	// Others are the ranks to ask in the agent's place, for up to Timeout.
	Others  []int         `json:"others,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Before has the activity of each rank at a first look, if this is the second.
	Before map[int]uint64 `json:"before,omitempty"`
}

type answer struct {
	Rank int           `json:"rank"`
	View *inspect.View `json:"view,omitempty"`
	Left string        `json:"left,omitempty"`
}

// An Agent answers for one rank.
type Agent struct {
	endpoint   inspect.Endpoint
	rank, size int
	limit      time.Time
	listener   net.Listener

	life       context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup

	mu     sync.Mutex // which comes after the rank's lock
	rounds map[uint32]*round
	last   uint32 // the number of the last round
}

// Start makes a rank of a job open to its owner. If the error is not nil, this host cannot ask the
// agent, but other ranks still can. Either way it must be closed. The limit is the job's deadline, or zero.
func Start(endpoint inspect.Endpoint, job string, rank, size int, limit time.Time) (*Agent, error) {
	a := &Agent{endpoint: endpoint, rank: rank, size: size, limit: limit, rounds: map[uint32]*round{}}
	a.life, a.end = context.WithCancel(context.Background())
	endpoint.OnNote(a.hear)
	a.goroutines.Go(a.stamp)

	var err error
	program, _ := os.Executable()
	if a.listener, err = listen(address{job, rank, size, os.Getpid(), shortName(filepath.Base(program))}.String()); err == nil {
		a.goroutines.Go(a.accept)
	}
	return a, err
}

// Close returns once no goroutine of the agent remains.
func (a *Agent) Close() {
	a.endpoint.OnNote(nil)
	if a.end(); a.listener != nil {
		_ = a.listener.Close()
	}
	a.goroutines.Wait()
}

func (a *Agent) stamp() {
	for a.pause(stampPeriod) {
		a.endpoint.Stamp()
	}
}

func (a *Agent) pause(d time.Duration) (alive bool) {
	select {
	case <-time.After(d):
		return true
	case <-a.life.Done():
		return false
	}
}

func (a *Agent) accept() {
	for {
		switch conn, err := a.listener.Accept(); {
		case err != nil && !a.pause(100*time.Millisecond): // a shortage of descriptors may pass
			return
		case err != nil:
		case checkOwner(conn) != nil:
			_ = conn.Close()
		default:
			a.goroutines.Go(func() { a.serve(conn) })
		}
	}
}

// serve ignores errors, which mean that whoever asked has gone.
func (a *Agent) serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(a.life, func() { _ = conn.Close() })()
	var q question
	if conn.SetDeadline(time.Now().Add(stepTimeout)) != nil || json.NewDecoder(conn).Decode(&q) != nil {
		return
	}
	_ = conn.SetDeadline(time.Now().Add(q.Timeout + stepTimeout))
	if len(q.Others) == 0 {
		_, _ = conn.Write(a.answer(q))
	} else {
		a.relay(q, func(encoded []byte) { _, _ = conn.Write(encoded) })
	}
}

func (a *Agent) answer(q question) []byte {
	if q.Pulse {
		return encode(answer{Rank: a.rank, View: &inspect.View{Rank: a.rank, Activity: a.endpoint.Stamp()}})
	}
	// Taking the stacks pauses the process, so a rank that moves messages is spared it. They are
	// taken before the view, which then vouches that nothing has moved in the meantime.
	var goroutines *inspect.Goroutines
	if before, second := q.Before[a.rank]; second && before == a.endpoint.Stamp() {
		goroutines = inspect.ReadGoroutines(1)
	}
	v := a.endpoint.View(a.limit)
	v.Host, _ = os.Hostname()
	v.PID, v.Goroutines = os.Getpid(), goroutines
	return encode(answer{Rank: a.rank, View: v})
}

func encode[T question | answer](v T) []byte {
	b, _ := json.Marshal(v) // numbers and strings
	return b
}
