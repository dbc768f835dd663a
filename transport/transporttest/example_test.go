package transporttest_test

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/transporttest"
)

// An inbox is a small transport for ranks in one process. Each rank has a queue
// of calls to make on its Receiver, and a goroutine that makes them.
type inbox struct {
	rank    int
	job     []*inbox
	running sync.WaitGroup

	changed *sync.Cond // its lock guards the whole job
	queue   []func(pml.Receiver)
	closed  bool
}

func newJob(n int) ([]pml.Transport, error) {
	job, transports := make([]*inbox, n), make([]pml.Transport, n)
	lock := new(sync.Mutex)
	for rank := range job {
		job[rank] = &inbox{rank: rank, job: job, changed: sync.NewCond(lock)}
		transports[rank] = job[rank]
	}
	return transports, nil
}

func (b *inbox) Rank() int { return b.rank }
func (b *inbox) Size() int { return len(b.job) }

func (b *inbox) Start(r pml.Receiver) error {
	b.running.Go(func() {
		for call := b.next(); call != nil; call = b.next() {
			call(r) // with no lock held, since the Receiver may call Send
		}
	})
	return nil
}

func (b *inbox) Send(dst int, h pml.Header, payload []byte) error {
	payload = bytes.Clone(payload) // the caller has it back once Send returns
	b.changed.L.Lock()
	defer b.changed.L.Unlock()
	if b.closed || b.job[dst].closed {
		return pml.ErrClosed
	}
	b.job[dst].push(func(r pml.Receiver) { _ = r.Deliver(b.rank, h, payload) })
	return nil
}

func (b *inbox) Close() error {
	b.changed.L.Lock()
	b.closed = true
	for _, peer := range b.job {
		peer.push(func(r pml.Receiver) { r.Left(b.rank, nil) }) // behind the last packet
	}
	b.changed.L.Unlock()
	b.running.Wait()
	return nil
}

func (b *inbox) push(call func(pml.Receiver)) {
	b.queue = append(b.queue, call)
	b.changed.Signal()
}

// next waits for a call to make, and returns nil once the rank has closed.
func (b *inbox) next() (call func(pml.Receiver)) {
	b.changed.L.Lock()
	defer b.changed.L.Unlock()
	for len(b.queue) == 0 {
		b.changed.Wait()
	}
	if b.closed {
		return nil
	}
	call, b.queue[0], b.queue = b.queue[0], nil, b.queue[1:]
	return call
}

func Example() {
	fmt.Println(transporttest.Verify(newJob))
	// Output: <nil>
}
