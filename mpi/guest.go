//go:build linux && cgo

package mpi

// #cgo LDFLAGS: -Wl,--wrap=pthread_create
// int count_caller(void); // in threads_linux.c
import "C"

import (
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	mostProcs = 256
	// gcPercent lowers the heap that Go allows itself at the least, from 4 MiB to 1.
	gcPercent = 25
)

var (
	threadsMu   sync.Mutex
	mostThreads int // that have been alive at once
)

// makeRoomForThread fits the Go runtime to being a guest in a C program. A thread
// keeps its processor when it returns to C, and one that finds none free waits
// until the runtime takes one back. So processors follow the threads that call,
// at their most, and not the cores.
func makeRoomForThread() {
	threadsMu.Lock()
	defer threadsMu.Unlock()
	threads := int(C.count_caller())
	if threads <= mostThreads {
		return
	}
	if mostThreads = threads; threads == 1 {
		debug.SetGCPercent(gcPercent)
	}
	if threads&(threads-1) == 0 {
		runtime.GOMAXPROCS(min(2*threads, mostProcs))
	}
}
