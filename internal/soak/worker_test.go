package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fairmatch/fairmatch/pml"
)

// A worker is one goroutine's state. Workers share nothing that they write: a
// lock between them would hide the library's races from the detector.
type worker struct {
	*rand.Rand
	comm  *pml.Comm
	tally tally
}

// window is the most requests that a worker has active.
const window = 8

// A way is one way to send or receive. It need not move any message.
type way struct {
	name string
	try  func(context.Context) error
}

// work tries ways at random while there is more to do.
func (w worker) work(ctx context.Context, more func() bool, ways []way) error {
	for more() {
		way := ways[w.IntN(len(ways))]
		w.tally[way.name]++
		if err := errors.Join(way.try(ctx), ctx.Err()); err != nil {
			return fmt.Errorf("%s at rank %d of %d: %w", way.name, w.comm.Rank(), w.comm.Size(), err)
		}
	}
	return nil
}

// briefly returns a context that ends at about the time that a message takes.
func (w worker) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(w.IntN(200))*time.Microsecond)
}

// A tally counts what happened, by name.
type tally map[string]int64

func (t tally) add(other tally) {
	for name, n := range other {
		t[name] += n
	}
}

func (t tally) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "%14d %s\n", t[name], name)
	}
	return text.String()
}
