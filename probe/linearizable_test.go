package probe_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/probe"
)

// underRace has the longest tests do less, since the race detector slows them tenfold.
var underRace bool

type message = probe.Message[int]

// An input is a call. A probe's pattern is in its message's envelope.
type input struct {
	method string
	message
}

type output struct {
	message
	found, closed, gaveUp bool
	length                int
}

// A state is a mailbox as plainly as it can be put.
type state struct {
	waiting []message // in order of arrival
	closed  bool
}

// candidates returns each source's oldest message that fits, oldest first.
func (s state) candidates(source, tag int) (all []message) {
	for _, m := range s.waiting {
		fits := (source == probe.AnySource || source == m.Source) && (tag == probe.AnyTag || tag == m.Tag)
		if fits && !slices.ContainsFunc(all, func(older message) bool { return older.Source == m.Source }) {
			all = append(all, m)
		}
	}
	return all
}

// A rule reports whether a policy may make this choice.
type rule func(candidates []message, choice message) bool

func (s state) step(in input, out output, allowed rule) (bool, state) {
	switch in.method {
	case "Deliver":
		if !s.closed {
			s.waiting = append(slices.Clip(s.waiting), in.message)
		}
		return out.closed == s.closed, s
	case "Len":
		return out.length == len(s.waiting), s
	case "Close":
		return true, state{s.waiting, true}
	}
	candidates := s.candidates(in.Source, in.Tag)
	if !out.found {
		return out.gaveUp || candidates == nil && out.closed == s.closed, s
	}
	if in.method == "Mprobe" || in.method == "Improbe" {
		s.waiting = slices.DeleteFunc(slices.Clone(s.waiting), func(m message) bool { return m == out.message })
	}
	return slices.Contains(candidates, out.message) && allowed(candidates, out.message), s
}

func model(allowed rule) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return state{} },
		Step: func(s, in, out any) (bool, any) { return s.(state).step(in.(input), out.(output), allowed) },
		Equal: func(a, b any) bool {
			return a.(state).closed == b.(state).closed && slices.Equal(a.(state).waiting, b.(state).waiting)
		},
	}
}

func perform(ctx context.Context, t *testing.T, b *mailbox, in input) (out output) {
	var err error
	switch in.method {
	case "Deliver":
		err = b.Deliver(in.Envelope, in.Value)
	case "Len":
		out.length = b.Len()
	case "Close":
		b.Close()
	case "Iprobe":
		out.message, out.found, err = b.Iprobe(in.Source, in.Tag)
	case "Improbe":
		out.message, out.found, err = b.Improbe(in.Source, in.Tag)
	default:
		out.message, err = calls(b)[in.method](ctx, in.Source, in.Tag)
		out.found = err == nil
	}
	out.closed, out.gaveUp = errors.Is(err, probe.ErrClosed), ctx.Err() != nil && errors.Is(err, ctx.Err())
	if err != nil && !out.closed && !out.gaveUp {
		t.Error(err)
	}
	return out
}

// history has several goroutines make random calls on one mailbox.
func history(t *testing.T, policy match.Policy, seed uint64) []porcupine.Operation {
	const clients, each = 4, 30
	methods := []string{"Deliver", "Deliver", "Deliver", "Deliver", "Iprobe", "Probe", "Improbe", "Improbe", "Mprobe", "Mprobe", "Mprobe", "Len"}
	b := probe.New[int](policy)
	var clock atomic.Int64
	var running sync.WaitGroup
	operations := make([]porcupine.Operation, clients*each)
	for client := range clients {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(client)))
			for i := client * each; i < (client+1)*each; i++ {
				in := input{method: methods[random.IntN(len(methods))]}
				in.Source, in.Tag, in.Value = random.IntN(3), random.IntN(2), i
				if i == each-3 && seed%2 == 0 {
					in.method = "Close"
				} else if in.method != "Deliver" {
					in.Source, in.Tag = max(random.IntN(6)-3, probe.AnySource), random.IntN(3)-1
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(3)))
				if random.IntN(3) == 0 {
					go cancel()
				}
				began := clock.Add(1)
				if random.IntN(8) == 0 {
					runtime.Gosched()
				}
				out := perform(ctx, t, b, in)
				operations[i] = porcupine.Operation{ClientId: client, Input: in, Call: began, Output: out, Return: clock.Add(1)}
				cancel()
			}
		})
	}
	running.Wait()
	// A message that was swallowed shows here at the latest.
	return append(operations, porcupine.Operation{Input: input{method: "Len"}, Call: clock.Add(1), Output: output{length: b.Len()}, Return: clock.Add(1)})
}

func oldest(candidates []message, choice message) bool { return choice == candidates[0] }

func lowest(candidates []message, choice message) bool {
	return !slices.ContainsFunc(candidates, func(m message) bool { return m.Source < choice.Source })
}

// linearizable counts how many of so many histories are.
func linearizable(t *testing.T, histories uint64, policy match.Policy, allowed rule) (n uint64) {
	for seed := range histories {
		var operations []porcupine.Operation
		synctest.Test(t, func(t *testing.T) { operations = history(t, policy, seed) })
		if porcupine.CheckOperations(model(allowed), operations) {
			n++
		}
	}
	return n
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	histories := uint64(100)
	if underRace {
		histories = 20
	}
	for name, tc := range map[string]struct {
		policy  match.Policy
		allowed rule
	}{
		"age-ordered": {policies.AgeOrdered(), oldest},
		"lowest-rank": {policies.LowestRank(), lowest},
		// Its cursors are checked in package policies. Here any source will do.
		"round-robin": {policies.RoundRobin(), func([]message, message) bool { return true }},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, histories, linearizable(t, histories, tc.policy, tc.allowed))
		})
	}
}

func TestTheModelRejectsAnotherPolicysHistories(t *testing.T) {
	require.Less(t, linearizable(t, 20, policies.LowestRank(), oldest), uint64(20))
}
