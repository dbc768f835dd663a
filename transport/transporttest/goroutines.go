package transporttest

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

// A family is the goroutines of one job. They are told from those of other
// tests by a profiler label, which a goroutine inherits from its creator.
type family struct{ label string }

func newFamily() *family {
	f := new(family)
	f.label = fmt.Sprintf("job-%p-%d", f, time.Now().UnixNano())
	return f
}

// join adds the calling goroutine.
func (f *family) join() {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("transporttest", f.label)))
}

// gone returns an error with the stacks of the members that do not exit.
func (f *family) gone() error {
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
