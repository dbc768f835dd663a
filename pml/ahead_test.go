package pml_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/pml"
)

// The root's goroutine leaves the values for the one that waits, and goes on before that has woken.
func TestABroadcastThatHasReachedASleeperSurvivesWhatFollows(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, then := range map[string]func(*pml.World, context.CancelFunc) error{
		"the root closes":  func(w *pml.World, _ context.CancelFunc) error { return w.Comm(0).Endpoint().Close() },
		"the root crashes": func(w *pml.World, _ context.CancelFunc) error { return w.Crash(0) },
		"the link is cut":  func(w *pml.World, _ context.CancelFunc) error { return w.Cut(0, 1) },
		"the context ends": func(_ *pml.World, cancel context.CancelFunc) error { cancel(); return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			w, err := pml.NewLocal(2)
			require.NoError(t, err)
			defer func() { assert.NoError(t, w.Close()) }()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			got, errs := make([]int, 1), make(chan error, 2)
			go func() {
				for range 2 {
					errs <- coll.Bcast(ctx, w.Comm(1), 0, got)
				}
			}()
			for value := range 2 { // the root runs ahead only after its first
				synctest.Wait()
				require.NoError(t, coll.Bcast(t.Context(), w.Comm(0), 0, []int{value}))
			}
			require.NoError(t, then(w, cancel))
			assert.NoError(t, <-errs, name)
			assert.NoError(t, <-errs, name)
			assert.Equal(t, []int{1}, got, name)
		})
	}
}
