package inspect

import (
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

const (
	// mostGoroutines bounds the pause in which their stacks are taken to a few milliseconds.
	mostGoroutines = 2000
	mostPlaces     = 4
)

// Goroutines sorts a program's goroutines by whether they could end a wait in the library.
// It leaves out those of pml and the transports.
type Goroutines struct {
	// Blocked counts those that sleep in the library, and Sites has where a few called it.
	Blocked int      `json:"blocked,omitempty"`
	Sites   []string `json:"sites,omitempty"`
	// Parked describes a few that only another goroutine can wake.
	Parked []string `json:"parked,omitempty"`
	// Others counts the rest, and Doing describes a few. One that waits on a channel
	// is among them, since that may be a timer's.
	Others int      `json:"others,omitempty"`
	Doing  []string `json:"doing,omitempty"`
	// Shared says that the others may belong to any rank, as in a World.
	Shared bool `json:"-"`
}

// ReadGoroutines looks at all but the caller, in a process of so many ranks. It returns nil if they are too many.
func ReadGoroutines(ranks int) *Goroutines {
	n := runtime.NumGoroutine()
	if n > mostGoroutines+2*ranks {
		return nil
	}
	for size := 64<<10 + n*2<<10; ; size *= 4 {
		dump := make([]byte, size)
		if used := runtime.Stack(dump, true); used < size {
			_, others, _ := strings.Cut(string(dump[:used]), "\n\n")
			return parseGoroutines(others)
		}
	}
}

type frame struct{ function, place string }

var module = strings.TrimSuffix(reflect.TypeFor[frame]().PkgPath(), "internal/inspect")

// plumbing has the packages that act only for their callers. Any other is the program's.
var plumbing = []string{
	"bufio", "context", "crypto", "encoding", "fmt", "internal", "io", "log", "net", "os", "runtime", "sync", "syscall",
	"testing", "time", "unique", "golang.org/x/sys", "golang.org/x/sync", "github.com/nats-io/nats%2ego",
	module + "active", module + "coll", module + "internal", module + "launch", module + "match", module + "pml", module + "policies",
	module + "rma", module + "transport",
}

func (f frame) inProgram() bool {
	return !strings.HasPrefix(f.place, "_testmain.go:") && (strings.Contains(f.place, "_test.go:") ||
		!slices.ContainsFunc(plumbing, func(pkg string) bool {
			rest, ok := strings.CutPrefix(f.function, pkg)
			return ok && strings.IndexAny(rest, "./") == 0
		}))
}

// inLibrary tells a wait for a rank's lock, which ends by itself, from one for the program's own.
func (f frame) inLibrary() bool { return strings.HasPrefix(f.function, module) }

// inService reports whether f is in a package whose own goroutines send and receive.
func (f frame) inService() bool {
	return !f.inProgram() && (strings.HasPrefix(f.function, module+"active.") || strings.HasPrefix(f.function, module+"rma."))
}

func parseGoroutines(dump string) *Goroutines {
	g := new(Goroutines)
	for stack := range strings.SplitSeq(dump, "\n\n") {
		state, frames := parseStack(stack)
		first := slices.IndexFunc(frames, frame.inProgram)
		programs := first >= 0
		if !programs {
			if first = slices.IndexFunc(frames, frame.inService); first < 0 {
				continue
			}
		}
		var places *[]string
		place := doing(state) + " in " + path.Base(frames[first].function) + " at " + frames[first].place
		switch onChannel := state == "chan receive" || state == "chan send" || state == "select"; {
		case onChannel && frames[0].function == module+"internal/park.(*Waiter).Sleep":
			g.Blocked++
			places, place = &g.Sites, frames[first].place
		case onChannel && frames[0].inService(): // it waits for that package's other goroutines
			places, place = &g.Sites, frames[first].place
		case strings.HasPrefix(state, "sync.") && !slices.ContainsFunc(frames[:first], frame.inLibrary),
			strings.HasSuffix(state, "(nil chan)"), state == "select (no cases)",
			onChannel && strings.HasPrefix(frames[0].function, "testing."): // a test waits for its subtests
			places = &g.Parked
		default:
			g.Others++
			places, programs = &g.Doing, true
		}
		if programs && len(*places) < mostPlaces && !slices.Contains(*places, place) {
			*places = append(*places, place)
		}
	}
	return g
}

func doing(state string) string {
	if state == "runnable" || state == "preempted" {
		return "running"
	}
	return state
}

// parseStack drops the arguments of each call, which may hold a program's data.
func parseStack(stack string) (state string, frames []frame) {
	header, rest, _ := strings.Cut(stack, "\n")
	if _, state, _ = strings.Cut(header, "["); strings.ContainsAny(state, ",]") {
		state = state[:strings.IndexAny(state, ",]")]
	}
	state, _, _ = strings.Cut(state, " labels:")
	rest, _, _ = strings.Cut(rest, "\n[originating from") // under GODEBUG=tracebackancestors
	function := ""
	for line := range strings.SplitSeq(rest, "\n") {
		if place, ok := strings.CutPrefix(line, "\t"); ok {
			place, _, _ = strings.Cut(path.Base(place), " ")
			frames = append(frames, frame{function, place})
		} else if creator, ok := strings.CutPrefix(line, "created by "); ok {
			function, _, _ = strings.Cut(creator, " ")
		} else {
			function = line[:max(0, strings.LastIndexByte(line, '('))]
		}
	}
	return strings.TrimSuffix(state, " (durable)"), frames
}
