package detector_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml/internal/detector"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

const watching, watches, suspected = 0, 1, 2

// A host writes down what its ring does.
type host struct {
	*detector.Ring
	t    *testing.T
	gone map[int]bool
	done []string
}

func newHost(t *testing.T, rank, size int) *host {
	h := &host{t: t, gone: map[int]bool{}}
	h.Ring = detector.New(rank, size, h)
	return h
}

func (h *host) Gone(rank int) bool { return h.gone[rank] }
func (h *host) Suspect(rank int)   { h.done = append(h.done, fmt.Sprint("examine ", rank)) }

func (h *host) Send(dst int, w wire.Watch) {
	says := []string{"watching", fmt.Sprint("watches ", w.Rank), fmt.Sprint("suspect ", w.Rank)}[w.Says]
	h.done = append(h.done, fmt.Sprintf("to %d: %s", dst, says))
}

func (h *host) expect(want string) {
	h.t.Helper()
	require.Equal(h.t, want, strings.Join(h.done, "; "))
	h.done = nil
}

func (h *host) hear(from int, says uint32, rank int, want string) {
	h.t.Helper()
	require.NoError(h.t, h.Hear(from, wire.Watch{Says: says, Rank: rank}))
	h.expect(want)
}

func (h *host) lose(rank int, failed bool, want string) {
	h.t.Helper()
	h.gone[rank] = true
	h.Left(rank, failed)
	h.expect(want)
}

func TestASuspectIsPassedOnOnceToEveryNeighbourButItsSource(t *testing.T) {
	h := newHost(t, 2, 9)
	h.lose(8, true, "examine 8")
	h.Start()
	h.expect("to 3: watching; to 3: suspect 8")
	h.hear(1, watching, 0, "to 1: suspect 8; to 1: watches 3")
	h.hear(1, watching, 0, "")
	h.hear(0, watching, 0, "to 0: suspect 8; to 0: watches 3")
	h.hear(1, suspected, 6, "to 0: suspect 6; to 3: suspect 6; examine 6")
	h.hear(3, suspected, 6, "")
	h.lose(0, false, "")
	h.hear(3, suspected, 0, "to 1: suspect 0; examine 0")
	h.lose(3, true, "to 1: suspect 3; examine 3; to 4: watching; "+
		"to 4: suspect 8; to 4: suspect 6; to 4: suspect 0; to 4: suspect 3; to 1: watches 4")
	require.Equal(t, []int{8, 6, 0, 3}, h.Suspects())
}

func TestARankPassesOverThoseThatAreGoneOrThatTheNextHadGivenUp(t *testing.T) {
	h := newHost(t, 3, 9)
	h.lose(4, false, "")
	h.Start()
	h.expect("to 5: watching")
	h.hear(2, watching, 0, "to 2: watches 5")
	h.hear(5, watches, 7, "")
	h.hear(6, watches, 8, "") // it does not watch that one
	h.lose(5, false, "to 7: watching; to 2: watches 7")
	h.hear(7, watches, 0, "")
	h.lose(7, false, "to 0: watching; to 2: watches 0")
	h.hear(0, watches, 3, "")
	h.lose(0, false, "to 2: watches 3")
	h.lose(3, false, "")
	h.lose(2, true, "examine 2")
}

func TestTheLastRankWatchesNobody(t *testing.T) {
	h := newHost(t, 1, 3)
	h.lose(0, false, "")
	h.Start()
	h.expect("to 2: watching")
	h.lose(2, false, "")
	h.hear(0, watching, 0, "to 0: watches 1")
}

func TestNewsThatMakesNoSenseIsAViolation(t *testing.T) {
	for _, w := range []wire.Watch{{Rank: -1}, {Rank: 3}, {Says: 3, Rank: 2}} {
		require.EqualError(t, newHost(t, 0, 3).Hear(1, w), fmt.Sprintf("it broke the protocol: it sent news of kind %d about rank %d", w.Says, w.Rank))
	}
}

func TestTwoRanksWatchEachOther(t *testing.T) {
	h := newHost(t, 0, 2)
	h.Start()
	h.expect("to 1: watching")
	h.hear(1, watching, 0, "to 1: watches 1")
}
