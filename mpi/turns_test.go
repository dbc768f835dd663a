//go:build linux && !race

package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func (l library) turns(t *testing.T) string { return l.compile(t, "mpicc", "turns.c") }

func TestWaitanyLosesNoTurn(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		for _, name := range []string{"idle-tags", "cancelled", "in-the-network", "shared-handles", "new-lists"} {
			parallel(t, name, func(t *testing.T) { l.run(t, 3, l.under(t), l.turns(t), name) })
		}
	})
}

func TestAMessageIsNotPassedOverByReceivesThatHadMatchedBeforeIt(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) {
		folder := t.TempDir()
		l.run(t, 3, l.under(t, "--policy", "native", "--out", folder), l.turns(t), "matched-earlier")
		assert.Zero(t, l.judge(t, "audit", folder).MaxBypass)
	})
}

func TestASenderIsSeenBehindADeepBacklog(t *testing.T) {
	onEachLibrary(t, func(t *testing.T, l library) { l.run(t, 3, l.under(t), l.turns(t), "deep-backlog") })
}
