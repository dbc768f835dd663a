package pml_test

import (
	"hash/fnv"
	"path"
	"testing"

	"github.com/fairmatch/fairmatch/internal/jobtest"
	"github.com/fairmatch/fairmatch/internal/ruletest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestRulesInOneProcess(t *testing.T) { ruletest.RunLocal(t, nil) }

// Ranks that wait often take a shortcut for tiny messages, which must not show.
func TestRulesBetweenBusyRanks(t *testing.T) {
	ruletest.RunLocal(t, func(t *testing.T, w *pml.World) {
		if jobtest.Race() && path.Base(t.Name()) != "inline" {
			t.Skip("messages of this size do not take the shortcut")
		}
		buildRings(t, w)
	})
}

func TestRulesOnADelayedNetwork(t *testing.T) {
	ruletest.Run(t, func(t *testing.T, n int) ([]pml.Transport, func(int)) {
		seed := fnv.New64()
		_, _ = seed.Write([]byte(t.Name()))
		return ruletest.Delayed(n, seed.Sum64())
	})
}
