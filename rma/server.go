package rma

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/pml"
)

// A server is the half of a window that applies operations. One goroutine takes
// the batches. An origin whose data is still on its way gets a goroutine of its
// own meanwhile, so that a slow one holds up nobody else.
type server[T Number] struct {
	comm *pml.Comm
	pool *buffers[T]

	memLock  sync.Mutex
	mem      []T
	refusing bool
	cutOff   map[int]bool // origins that failed part of the way through a batch

	mu      sync.Mutex
	backlog map[int][]*pml.Message // has a key for each origin with its own goroutine
	slow    sync.WaitGroup

	applied  [2]atomic.Int64 // batches, by epoch
	progress chan struct{}   // gets a token when applied has grown

	stopped chan struct{}
	err     error // why, once stopped is closed
}

func startServer[T Number](comm *pml.Comm, pool *buffers[T], mem []T) *server[T] {
	s := &server[T]{comm: comm, pool: pool, mem: mem}
	s.backlog, s.cutOff = map[int][]*pml.Message{}, map[int]bool{}
	s.progress, s.stopped = make(chan struct{}, 1), make(chan struct{})
	go func() {
		s.err = s.serve(pml.AnySource)
		if _, alone := errors.AsType[*pml.PeerError](s.err); alone {
			s.err = s.serve(comm.Rank())
		}
		s.slow.Wait()
		close(s.stopped)
	}()
	return s
}

// refuse lets go of the memory. Later batches are dropped, and their replies say so.
func (s *server[T]) refuse() {
	s.memLock.Lock()
	defer s.memLock.Unlock()
	s.mem, s.refusing = nil, true
}

func (s *server[T]) serve(source int) error {
	for {
		msg, err := s.comm.Mprobe(context.Background(), source, batchTag)
		if err != nil {
			return err
		}
		origin := msg.Status().Source
		s.mu.Lock()
		backlog, behind := s.backlog[origin]
		if behind {
			s.backlog[origin] = append(backlog, msg)
		}
		s.mu.Unlock()
		if behind {
			continue
		}
		a := s.receive(msg)
		if a.ready() {
			s.handle(origin, a)
			continue
		}
		s.mu.Lock()
		s.backlog[origin] = nil
		s.mu.Unlock()
		s.slow.Go(func() { s.catchUp(origin, a) })
	}
}

// catchUp serves one origin until it has no backlog.
func (s *server[T]) catchUp(origin int, first arrival[T]) {
	s.handle(origin, first)
	for {
		s.mu.Lock()
		backlog := s.backlog[origin]
		if s.backlog[origin] = nil; backlog == nil {
			delete(s.backlog, origin)
		}
		s.mu.Unlock()
		if backlog == nil {
			return
		}
		for _, msg := range backlog {
			s.handle(origin, s.receive(msg))
		}
	}
}

// An arrival is a batch that is being received.
type arrival[T Number] struct {
	batch   []T
	request *pml.Request // nil if this rank has closed
}

func (s *server[T]) receive(msg *pml.Message) arrival[T] {
	batch := s.pool.get(msg.Status().Count / sizeOf[T]())
	request, _ := msg.Irecv(pml.Bytes(batch))
	return arrival[T]{batch, request}
}

func (a arrival[T]) ready() bool {
	if a.request == nil {
		return true
	}
	_, done, _ := a.request.Test()
	return done
}

// handle waits for a batch, applies it and answers it.
func (s *server[T]) handle(origin int, a arrival[T]) {
	if a.request == nil {
		return
	}
	_, err := a.request.Wait(context.Background())
	defer s.pool.put(a.batch)

	// A small batch can arrive whole behind a large one that never will. Applying
	// it would break the order.
	s.memLock.Lock()
	if err != nil || s.cutOff[origin] {
		s.cutOff[origin] = true
		s.memLock.Unlock()
		return
	}
	h, operations := readHeader(a.batch)
	epoch, reply, length := h.offset, []T(nil), 0
	if h.count > 0 {
		reply = s.pool.get(h.count)
	}
	if !s.refusing {
		apply(s.mem, operations, reply)
		length = len(reply)
	}
	s.memLock.Unlock()

	if reply != nil {
		s.answer(origin, reply, length)
	}
	s.applied[epoch].Add(1)
	select {
	case s.progress <- struct{}{}:
	default:
	}
}

// answer sends the start of reply, and recycles it once it has left.
func (s *server[T]) answer(origin int, reply []T, length int) {
	send, err := s.comm.Isend(origin, replyTag, pml.Bytes(reply[:length]))
	if err != nil {
		return // nobody is left to tell
	}
	if _, done, _ := send.Test(); done {
		s.pool.put(reply)
		return
	}
	s.slow.Go(func() {
		_, _ = send.Wait(context.Background())
		s.pool.put(reply)
	})
}

// apply runs a batch's operations, which their origin has checked against mem.
func apply[T Number](mem, operations, reply []T) {
	for fetched := 1; len(operations) > 0; {
		var h header
		h, operations = readHeader(operations)
		at := mem[h.offset:][:h.count]
		if h.kind == get || h.kind == fetchAdd {
			fetched += copy(reply[fetched:], at)
		}
		if h.kind == get {
			continue
		}
		values := operations[:len(at)]
		operations = operations[len(at):]
		switch h.kind {
		case put:
			copy(at, values)
		case kind(Sum), fetchAdd:
			for i, v := range values {
				at[i] += v
			}
		case kind(Min):
			for i, v := range values {
				at[i] = min(at[i], v)
			}
		case kind(Max):
			for i, v := range values {
				at[i] = max(at[i], v)
			}
		}
	}
}
