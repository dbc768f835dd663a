package policytest

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/match"
)

// A hoard is a policy with many kinds of field, which changes one as it chooses.
type hoard struct {
	change func(*hoard)

	number  int
	made    int
	text    any
	list    []struct{}
	array   [2]struct{ n int }
	byKey   map[int]int
	byPair  map[struct{ a, b int }]bool
	nested  struct{ inner *struct{ n int } }
	self    *hoard
	signal  chan int
	count   atomic.Int64
	guarded struct {
		sync.Mutex
		n int
	}
	guardedElsewhere struct {
		lock *sync.Mutex
		n    int
	}
}

func (h *hoard) NewScheduler() match.Scheduler {
	h.made++
	return hindered{before: func() { h.change(h) }}
}

func TestSharedMemoryNamesTheFirstFieldThatChangesWithNoLock(t *testing.T) {
	for _, c := range []struct {
		field  string
		change func(*hoard)
	}{
		{"", func(*hoard) {}},
		{"", func(h *hoard) { h.count.Add(1); h.guarded.n++; h.guardedElsewhere.n++ }},
		{"", func(h *hoard) { h.signal = make(chan int) }},
		{"number", func(h *hoard) { h.number++; h.text = "later in the alphabet" }},
		{"text", func(h *hoard) { h.text = "new" }},
		{"list", func(h *hoard) { h.list = nil }},
		{"array", func(h *hoard) { h.array[0].n++ }},
		{"byKey", func(h *hoard) { h.byKey[1]++ }},
		{"byKey", func(h *hoard) { h.byKey = map[int]int{3: 2} }},
		{"byPair", func(h *hoard) { h.byPair = map[struct{ a, b int }]bool{{2, 0}: true} }},
		{"nested", func(h *hoard) { h.nested.inner.n++ }},
	} {
		h := &hoard{change: c.change, text: "old", list: make([]struct{}, 1), byKey: map[int]int{1: 2}}
		h.byPair, h.guardedElsewhere.lock = map[struct{ a, b int }]bool{{1, 0}: true}, new(sync.Mutex)
		h.self, h.nested.inner = h, new(struct{ n int })
		if c.field != "" {
			c.field = "(*policytest.hoard)." + c.field
		}
		assert.Equal(t, c.field, sharedMemory(newTrial(h, Promises{}), parse("send 0, reweigh 0, probe *, send 0 comm=1")))
	}
}

func TestSharedMemoryRunsOnlyCommunicator0(t *testing.T) {
	h := &hoard{change: func(h *hoard) { h.number++ }}
	assert.Empty(t, sharedMemory(newTrial(h, Promises{}), parse("send 0 comm=1, probe * comm=1")))
	assert.Zero(t, h.made)
}
