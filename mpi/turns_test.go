//go:build linux && !race

package mpi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
)

func (l library) turns(t *testing.T) string {
	return l.compile(t, "mpicc", "turns.c", "-Wl,--export-dynamic-symbol,fegetexcept")
}

func TestWaitanyLosesNoTurn(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		l.run(t, 3, l.under(t), l.turns(t), "pool_order", "pool_of_two", "split_pool", "idle_tags", "cancelled", "in_the_network",
			"shared_handles", "new_lists", "many_lists", "lists_of_sends", "gaps", "unheard_of")
	})
}

func TestMessagesAreMovedWhenTheyShouldBeAndNothingIsLost(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		l.run(t, 3, l.under(t, "--policy", "shared-cursor", "env", "FAIRMATCH_READ_AHEAD=1"), l.turns(t), "lone_messages",
			"hints", "slow_search", "moments", "yielding", "read_ahead", "probed_statuses",
			"started_twice", "suspended", "copied_sends", "nested_callbacks", "table", "many_handles", "memory")
	})
}

func TestAnObserverLooksLessOftenWhileItFindsNothingAndTheProgramIsBusy(t *testing.T) {
	const passedOver = 400
	onEachLibrary(t, func(t *testing.T, l library) {
		folder := t.TempDir()
		l.run(t, 3, l.under(t, "--policy", "native", "--out", folder), l.turns(t), "sampling")
		var unseen []int
		for _, s := range readRank(t, folder, 0).Comms[0].Sources {
			require.NotNil(t, s.Worst, s.Source)
			unseen = append(unseen, passedOver-s.Worst.Count)
		}
		assert.Equal(t, []int{114, 1, 3}, unseen, "answers before each was found: while busy, and after each way of being idle")
	})
}

func TestEveryWayToReceiveIsCounted(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		folder := t.TempDir()
		l.run(t, 3, l.under(t, "--out", folder, "--trace"), l.turns(t), "counted", "pool_order", "early_probes")
		comms := readRank(t, folder, 0).Comms
		require.Len(t, comms, 3)
		assert.Equal(t, rankfile.Comm{Number: 1, Name: "counted", Size: 1, Sources: []rankfile.Source{{Served: 12}}}, comms[1])
		for _, s := range comms[0].Sources {
			assert.Zero(t, s.Waiting, "of source %d, after its pool", s.Source)
		}
		assert.True(t, comms[0].Sources[1].Worst.Waitany)
		trace := readText(t, folder, rankfile.TraceName(0))
		assert.Equal(t, []int{12 + (2 + 7) + 8, 1}, []int{strings.Count(trace, `"size":4,`), strings.Count(trace, `"cancelled":true`)})
	})
}

func TestAMessageIsNotPassedOverByReceivesThatHadMatchedBeforeIt(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		folder := t.TempDir()
		l.run(t, 3, l.under(t, "--policy", "native", "--out", folder), l.turns(t), "matched_earlier", "counted", "early_probes", "yielding", "memory")
		assert.Zero(t, l.judge(t, "audit", folder).MaxBypass)
		comms := readRank(t, folder, 0).Comms
		assert.Equal(t, (100+1)+8, comms[0].Sources[0].Served, "from rank 1, in the first case and the third")
		assert.Equal(t, []rankfile.Source{{Served: 12}}, comms[1].Sources)
	})
}

func TestASenderIsSeenBehindADeepBacklog(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) { l.run(t, 3, l.under(t), l.turns(t), "deep_backlog") })
}
