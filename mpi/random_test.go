//go:build linux && !race

package mpi_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/policyname"
)

var seed = flag.Int("seed", 1, "the first seed of the random jobs")

// Each policy runs once on each library, and keeps something else on each: nothing,
// its figures, or a trace too. The default policy does all three everywhere.
func TestThreadsReceiveEachMessageOnceAndInOrder(t *testing.T) {
	const ranks, messages = 3, 9720
	const nothing, figures, trace, modes = 0, 1, 2, 3
	onEachLibrary(t, func(t *testing.T, l library) {
		program := l.compile(t, "mpicc", "random.c")
		assert.Equal(t, fmt.Sprintln(messages), l.run(t, ranks, nil, program, fmt.Sprint(*seed)), "alone")

		for i, policy := range append(policyname.Names(), "native", "own") {
			for mode := range modes {
				if policy != "round-robin" && mode != (i+slices.IndexFunc(libraries, l.is))%modes {
					continue
				}
				seed := *seed + i*modes + mode
				parallel(t, fmt.Sprint(policy, ",seed=", seed), func(t *testing.T) {
					out, flags := t.TempDir(), []string{"--policy", policy}
					if policy == "own" {
						flags[1] = ownPolicy(t)
					}
					if mode != nothing {
						flags = append(flags, "--out", out)
					}
					traced := mode == trace && policy != "native"
					if traced {
						flags = append(flags, "--trace")
					}
					assert.Equal(t, fmt.Sprintln(messages), l.run(t, ranks, l.under(t, flags...), program, fmt.Sprint(seed)))
					if mode >= figures {
						assert.Equal(t, slices.Repeat([]int{messages / ranks}, ranks), l.judge(t, "audit", out).Served)
					}
					if traced && policy != "own" {
						l.assertTraces(t, out, ranks, policy)
					}
				})
			}
		}
	})
}
