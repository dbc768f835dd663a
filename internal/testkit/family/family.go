// Package family finds the goroutines that one piece of work has left behind,
// even while other tests, or a server that outlives it, run in the process.
package family

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// lingerTime lets a goroutine that has signalled its end get as far as exiting.
const lingerTime = 5 * time.Second

// A Family is some goroutines and their descendants. They are known by a
// profiler label, which a goroutine inherits from its creator.
type Family struct{ label string }

// New returns a family with no members.
func New() *Family {
	f := new(Family)
	f.label = fmt.Sprintf("%p-%d", f, time.Now().UnixNano())
	return f
}

// Join adds the calling goroutine.
func (f *Family) Join() {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("family", f.label)))
}

// Leave takes the calling goroutine out again.
func (f *Family) Leave() { pprof.SetGoroutineLabels(context.Background()) }

// Gone returns an error with the stacks of the members that do not exit.
func (f *Family) Gone() error {
	for pause := time.Millisecond; ; pause *= 2 {
		var profile strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			return fmt.Errorf("list the goroutines: %w", err)
		}
		stacks := slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool {
			return !strings.Contains(stack, `"`+f.label+`"`)
		})
		if len(stacks) == 0 {
			return nil
		}
		if pause > lingerTime/2 {
			return fmt.Errorf("goroutines remain after Close:\n%s", strings.Join(stacks, "\n\n"))
		}
		time.Sleep(pause)
	}
}
