package proctest

import (
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Shortages calls try with no file descriptor free, then with one, and so on until it succeeds, and
// returns its errors. Each call must close all that it has opened. The test must be [Alone].
func Shortages(t *testing.T, try func() error) (errs []error) {
	t.Helper()
	require.NoError(t, try())                        // which also opens what the runtime keeps for good
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or the collector would close what was forgotten
	defer limitDescriptors(t, 64)()

	var held []int
	takeAll := func() (n int) {
		for fd, err := syscall.Dup(2); err == nil; fd, err = syscall.Dup(2) {
			held, n = append(held, fd), n+1
		}
		return n
	}
	release := func(n int) {
		for _, fd := range held[:n] {
			_ = syscall.Close(fd)
		}
		held = held[n:]
	}
	defer func() { release(len(held)) }()
	takeAll()
	for free := 0; ; free++ {
		release(free)
		err := try()
		require.Equal(t, free, takeAll(), "descriptors that are still free after: %v", err)
		if err == nil {
			return errs
		}
		errs = append(errs, err)
	}
}
