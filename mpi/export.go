//go:build linux

package mpi

// #include "engine.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"runtime/cgo"
	"runtime/debug"
	"unsafe"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/mpi/internal/rank"
)

// self is this process's rank, from fairmatch_configure on.
var self *rank.Rank

// failed prints err, if there is one, and reports whether there was.
func failed(err error) bool {
	if err != nil {
		fmt.Fprintln(os.Stderr, "fairmatch:", err)
	}
	return err != nil
}

// fairmatch_introduce is each thread's first call. It returns the version of engine.h.
//
//export fairmatch_introduce
func fairmatch_introduce() C.int {
	makeRoomForThread()
	return C.ENGINE_INTERFACE
}

// fairmatch_configure comes before MPI_Init. It returns the mode, or -1.
//
//export fairmatch_configure
func fairmatch_configure(policy, out *C.char, traced C.int) (mode C.int) {
	settings := mpienv.Settings{Policy: cmp.Or(C.GoString(policy), mpienv.DefaultPolicy), Out: C.GoString(out), Trace: traced != 0}
	var err error
	if self, err = rank.New(settings, own, os.Stderr); failed(err) {
		return -1
	}
	if self.Observes() {
		mode |= C.MODE_OBSERVES
	}
	if self.Records() {
		mode |= C.MODE_RECORDS
	}
	if self.Memoryless() {
		mode |= C.MODE_MEMORYLESS
	}
	if self.NeedsWorldRanks() {
		mode |= C.MODE_WORLD_RANKS
	}
	return mode
}

// fairmatch_begin comes after MPI_Init. It returns 0, or -1.
//
//export fairmatch_begin
func fairmatch_begin(worldRank, size C.int, library, program, spawn *C.char) C.int {
	job := rankfile.File{Rank: int(worldRank), Size: int(size), Library: C.GoString(library), Program: C.GoString(program)}
	if failed(self.Begin(job, C.GoString(spawn))) {
		return -1
	}
	return 0
}

//export fairmatch_end
func fairmatch_end(ending C.int) {
	self.End([...]rankfile.State{
		C.ENDING_FINALIZED: rankfile.Finalized,
		C.ENDING_ABORTED:   rankfile.Aborted,
		C.ENDING_EXITED:    rankfile.Exited,
	}[ending])
}

// fairmatch_open returns a communicator's handle. The world ranks may be nil.
//
//export fairmatch_open
func fairmatch_open(name *C.char, size, world C.int, worldRanks *C.int) C.uintptr_t {
	group := rank.Group{Name: C.GoString(name), Size: int(size), World: world != 0}
	if worldRanks != nil {
		for _, r := range unsafe.Slice(worldRanks, size) {
			group.WorldRanks = append(group.WorldRanks, int(r))
		}
	}
	return C.uintptr_t(cgo.NewHandle(self.Open(group)))
}

//export fairmatch_close
func fairmatch_close(comm C.uintptr_t) {
	self.Close(cgo.Handle(comm).Value().(*rank.Comm))
	cgo.Handle(comm).Delete()
}

// fairmatch_apply applies events in order, and returns the answer to the last.
// Calls for one communicator come one at a time.
//
//export fairmatch_apply
func fairmatch_apply(comm C.uintptr_t, first *C.struct_event, count C.int) (answer C.uint64_t) {
	c := cgo.Handle(comm).Value().(*rank.Comm)
	self.Lock()
	defer func() {
		if self.Unlock(); failed(panicked(recover())) {
			answer = C.ENGINE_FAILED
		}
	}()
	events := unsafe.Slice(first, count)
	for i := range events {
		result, err := apply(c, &events[i])
		if failed(err) {
			return C.ENGINE_FAILED
		}
		answer = C.uint64_t(result)
	}
	return answer
}

func panicked(value any) error {
	if value == nil {
		return nil
	}
	return fmt.Errorf("the policy panicked: %v\n%s", value, debug.Stack())
}

func apply(c *rank.Comm, e *C.struct_event) (answer uint64, err error) {
	m := rank.Message{Source: int(e.source), Tag: int(e.tag), Size: int(e.size)}
	source, tag, list, id := int(e.asked_source), int(e.asked_tag), int(e.list), uint64(e.id)
	switch e.kind {
	case C.EVENT_ARRIVE:
		err = c.Arrive(m, id)
	case C.EVENT_PROBE:
		return c.Ask(trace.Probe, source, tag)
	case C.EVENT_MPROBE:
		return c.Ask(trace.Mprobe, source, tag)
	case C.EVENT_RECEIVE:
		return c.Ask(trace.Post, source, tag)
	case C.EVENT_READY:
		err = c.Ready(list, m)
	case C.EVENT_CHOOSE:
		chosen, err := c.Choose(list)
		return uint64(chosen + 1), err
	case C.EVENT_COLLECT:
		err = c.Collect(list, m.Source)
	case C.EVENT_POST:
		c.Post(id, source, tag)
	case C.EVENT_COMPLETE:
		c.Complete(id, list, m)
	case C.EVENT_CANCEL:
		c.Cancel(id)
	case C.EVENT_ANSWERED:
		c.Answered(rank.PatternOf(tag, list), m)
	case C.EVENT_WAITING:
		c.Waiting(rank.PatternOf(tag, list), m)
	case C.EVENT_ABSENT:
		c.Absent(rank.PatternOf(tag, list), m.Source)
	}
	return 0, err
}
