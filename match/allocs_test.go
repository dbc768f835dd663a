package match_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/match"
)

type engine = match.Engine[int, int]

func TestSteadyStateAllocatesNothing(t *testing.T) {
	const sources = 256
	arrive := func(e *engine, source, tag int) {
		_, _, _ = e.Arrive(match.Envelope{Source: source, Tag: tag, Size: source}, 0)
	}
	backlog := func(stride int) func(*engine, int) {
		return func(e *engine, lap int) {
			if lap == 0 {
				for i := range 2 * sources {
					arrive(e, i%sources*stride, 0)
				}
			}
			for range sources {
				_, env, _, _ := e.Take(match.AnySource, 0)
				arrive(e, env.Source, 0)
			}
		}
	}
	laps := map[string]func(e *engine, lap int){
		"backlog":                 backlog(1),
		"backlog of sparse ranks": backlog(1000),
		"fill and drain": func(e *engine, _ int) {
			for source := range sources {
				arrive(e, source, source%2)
			}
			for range sources {
				_, env, _, _ := e.Probe(match.AnySource, match.AnyTag)
				_, _, _, _ = e.Take(env.Source, env.Tag)
			}
		},
		"fill and drain, out of order": func(e *engine, _ int) {
			for i := range 2 * sources {
				arrive(e, min(i, 2*sources-1-i)*37%sources, 0)
			}
			for range 2 * sources {
				_, _, _, _ = e.Take(match.AnySource, 0)
			}
		},
		"many patterns come and go": func(e *engine, _ int) {
			for tag := range 120 {
				arrive(e, 1, tag)
				arrive(e, 300, tag)
			}
			for range 240 {
				_, _, _, _ = e.Take(match.AnySource, match.AnyTag)
			}
		},
		"a new tag each time": func(e *engine, lap int) {
			for i := range 100 {
				arrive(e, 1, lap*100+i)
				_, _, _, _ = e.Take(match.AnySource, lap*100+i)
			}
		},
	}
	for _, source := range []int{1, match.AnySource} {
		for _, tag := range []int{2, match.AnyTag} {
			laps[fmt.Sprintf("source %d, tag %d", source, tag)] = func(e *engine, _ int) {
				arrive(e, 1, 2)
				_, _, _, _ = e.Probe(source, tag)
				_, _, _, _ = e.Post(source, tag, 0)
				_, _, _, _ = e.Post(source, tag, 0)
				_, _, _ = e.Claim(match.Envelope{Source: 1, Tag: 2})
				_, _, ticket, _ := e.Post(source, tag, 0)
				e.Cancel(ticket)
			}
		}
	}

	for _, c := range everyPolicy {
		for name, perform := range laps {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				e, lap := match.New[int, int](c.policy), 0
				// AllocsPerRun rounds down. With many laps to a run that forgives
				// only the runtime's own few allocations, which it counts too.
				allocations := testing.AllocsPerRun(8, func() {
					for range 8 {
						perform(e, lap)
						lap++
					}
				})
				assert.Zero(t, allocations)
				assert.GreaterOrEqual(t, e.Figures().Sources[0].Served, 1)
			})
		}
	}
}
