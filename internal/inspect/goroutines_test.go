package inspect

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stack writes a goroutine as the runtime does. Its calls are at lines 1, 2 and so on of f.go.
func stack(state string, functions ...string) string {
	text := "goroutine 7 [" + state + "]:\n"
	for i, function := range functions {
		text += fmt.Sprintf("%s({0xc0ffee, 0x8})\n\t/home/my app/f.go:%d +0x1d\n", function, i+1)
	}
	return text
}

func TestGoroutinesAreSortedByWhatCouldWakeThem(t *testing.T) {
	const step, lock = "myapp/solver.step", "sync.(*Mutex).Lock"
	sleep, serve := module+"internal/park.(*Waiter).Sleep", module+"rma.(*server[...]).handle"
	parked := func(place string) Goroutines { return Goroutines{Parked: []string{place}} }
	doing := func(place string) Goroutines { return Goroutines{Others: 1, Doing: []string{place}} }
	for dump, want := range map[string]Goroutines{
		stack("select", sleep, module+"pml.(*Comm).Recv", step, "main.main"): {Blocked: 1, Sites: []string{"f.go:3"}},
		stack("chan receive (durable), synctest bubble 1", sleep, step):      {Blocked: 1, Sites: []string{"f.go:2"}},
		stack("select labels:{\"job\": \"a\"}", sleep, step):                 {Blocked: 1, Sites: []string{"f.go:2"}},
		stack("runnable", sleep, step):                                       doing("running in solver.step at f.go:2"),

		// The goroutines of active and rma have no place in the program.
		stack("select", sleep, serve):                 {Blocked: 1},
		stack("select", serve):                        {},
		stack("chan send", module+"active.Run", step): {Sites: []string{"f.go:2"}},
		stack("runnable", serve):                      doing("running in rma.(*server[...]).handle at f.go:1"),

		// A rank's lock comes free by itself.
		stack("sync.Mutex.Lock, 2 minutes", lock, step):                     parked("sync.Mutex.Lock in solver.step at f.go:2"),
		stack("sync.Mutex.Lock", lock, step, module+"active.Run"):           parked("sync.Mutex.Lock in solver.step at f.go:2"),
		stack("sync.Mutex.Lock", lock, module+"pml.(*Endpoint).lock", step): doing("sync.Mutex.Lock in solver.step at f.go:3"),

		stack("chan send (nil chan)", step):             parked("chan send (nil chan) in solver.step at f.go:1"),
		stack("select (no cases)", step):                parked("select (no cases) in solver.step at f.go:1"),
		stack("chan receive", "testing.(*T).Run", step): parked("chan receive in solver.step at f.go:2"),
		stack("preempted", "testing.(*T).Log", step):    doing("running in solver.step at f.go:2"),
		stack("chan receive", step):                     doing("chan receive in solver.step at f.go:1"),

		stack("IO wait", "net/http.(*conn).serve", "internal/poll.wait", module+"transport/tcp.read"): {},
		stack("sleep", "time.Sleep", "network.dial"):                                                  doing("sleep in network.dial at f.go:2"),
		stack("sleep", ".odd"): doing("sleep in .odd at f.go:1"),
		stack("sleep", "time.Sleep") + "created by main.main in goroutine 1\n\t/app/main.go:5 +0x1\n": doing("sleep in main.main at main.go:5"),
		stack("sleep", "time.Sleep") + "[originating from goroutine 1]:\nmain.main(...)\n\t/m.go:5\n": {},
		stack("sleep", "time.Sleep") + "...3 frames elided...\nmain.f()\n\t/m.go:5\n":                 doing("sleep in main.f at m.go:5"),
		stack("sleep", "time.Sleep") + "main.main()\n\t_testmain.go:5\n":                              {},
		stack("select") + module + "rma.TestPut()\n\t/m/rma/put_test.go:5\n":                          doing("select in rma.TestPut at put_test.go:5"),
	} {
		assert.Equal(t, &want, parseGoroutines(dump), dump)
	}
}

func TestAllGoroutinesAreCountedAndFourPlacesNamed(t *testing.T) {
	dump := []string{stack("IO wait", "net.read")}
	for _, name := range "aabcde" {
		dump = append(dump, stack("sleep", "main."+string(name)))
	}
	assert.Equal(t, &Goroutines{Others: 6, Doing: []string{
		"sleep in main.a at f.go:1", "sleep in main.b at f.go:1", "sleep in main.c at f.go:1", "sleep in main.d at f.go:1",
	}}, parseGoroutines(strings.Join(dump, "\n")))
}

func descend(depth int, until <-chan struct{}) {
	if depth == 0 {
		<-until
		return
	}
	descend(depth-1, until)
}

func TestReadGoroutinesSeesAllButTheCallerUnlessTheyAreTooMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sync.WaitGroup
		defer all.Wait()
		end := make(chan struct{})
		defer close(end)
		start := func(n, depth int) {
			for range n {
				all.Go(func() { descend(depth, end) })
			}
			synctest.Wait()
		}
		before := ReadGoroutines(1)
		assert.NotContains(t, fmt.Sprint(before), "running")
		start(50, 90) // whose stacks overflow the first buffer
		assert.Equal(t, before.Others+50, ReadGoroutines(1).Others)

		start(2020-runtime.NumGoroutine(), 0)
		require.NotNil(t, ReadGoroutines(10), "each rank may have two")
		start(1, 0)
		assert.Nil(t, ReadGoroutines(10))
	})
}
