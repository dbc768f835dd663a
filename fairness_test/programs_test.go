package fairness_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// A letter is a message that was sent and is not yet received.
type letter struct {
	source, tag int
	number      int           // in order of sending; also its size, so that a status names it
	passedFor   map[int][]int // for each pattern, the sources of the choices that passed it over
}

// An observer runs a program, and works out from the statuses alone who was
// passed over.
type observer struct {
	*job
	promise   promise
	sent      int
	waiting   []*letter
	answered  map[int]*letter             // by pattern
	blocked   map[int][]func() pml.Status // probes, by pattern
	maxBypass int
}

// A promise judges a choice that passes over another letter.
type promise func(t tester, pattern int, chosen, passed *letter)

func neverTwiceForOneSource(t tester, pattern int, chosen, passed *letter) {
	if slices.Contains(passed.passedFor[pattern], chosen.source) {
		require.Failf(t, "passed over twice", "%+v, for source %d in pattern %d", *passed, chosen.source, pattern)
	}
}

func onlyForOlder(t tester, _ int, chosen, passed *letter) {
	if passed.number < chosen.number {
		require.Failf(t, "passed over for a later message", "%+v, for %+v", *passed, *chosen)
	}
}

// candidates returns each source's oldest letter that fits.
func (o *observer) candidates(source, tag int) (heads []*letter) {
	for _, l := range o.waiting {
		fits := (source == pml.AnySource || source == l.source) && (tag == pml.AnyTag || tag == l.tag)
		if fits && !slices.ContainsFunc(heads, func(h *letter) bool { return h.source == l.source }) {
			heads = append(heads, l)
		}
	}
	return heads
}

// saw notes the answer to a probe or receive, and returns its letter.
func (o *observer) saw(source, tag int, st pml.Status) *letter {
	heads := o.candidates(source, tag)
	i := slices.IndexFunc(heads, func(l *letter) bool { return st == pml.Status{Source: l.source, Tag: l.tag, Count: l.number} })
	require.GreaterOrEqual(o.t, i, 0, "the answer is not its source's oldest message that fits")
	chosen := heads[i]
	if source != pml.AnySource || o.answered[tag] == chosen {
		return chosen
	}
	require.False(o.t, slices.Contains(o.waiting, o.answered[tag]), "the answer changed, though the last one still waits")
	o.answered[tag] = chosen
	for _, passed := range slices.Delete(heads, i, i+1) {
		o.promise(o.t, tag, chosen, passed)
		passed.passedFor[tag] = append(passed.passedFor[tag], chosen.source)
		o.maxBypass = max(o.maxBypass, len(passed.passedFor[tag]))
	}
	return chosen
}

func (o *observer) mail(source, tag int) {
	o.sent++
	o.waiting = append(o.waiting, &letter{source, tag, o.sent, map[int][]int{}})
	o.sendSized(source, tag, o.sent)
	for _, pattern := range []int{tag, pml.AnyTag} {
		for _, answer := range o.blocked[pattern] {
			o.saw(pml.AnySource, pattern, answer())
		}
		delete(o.blocked, pattern)
	}
}

// A step is drawn once, and performed on each lap of a loop.
type step struct {
	Action      string
	Source, Tag int
	AnyTag      bool
	Mode        int
	Refill      bool // the sender of a message received sends another
}

func steps(senders int) *rapid.Generator[step] {
	return rapid.Custom(func(t *rapid.T) step {
		return step{
			Action: rapid.SampledFrom([]string{"send", "receive", "probe", "receive from"}).Draw(t, "action"),
			Source: rapid.IntRange(1, senders).Draw(t, "source"),
			Tag:    rapid.IntRange(0, 1).Draw(t, "tag"),
			AnyTag: rapid.Bool().Draw(t, "any tag"),
			Mode:   rapid.IntRange(0, len(modes)-1).Draw(t, "mode"),
			Refill: rapid.Bool().Draw(t, "refill"),
		}
	})
}

func (o *observer) perform(s step) {
	source, tag := pml.AnySource, s.Tag
	if s.Action == "receive from" {
		source = s.Source
	}
	if s.AnyTag {
		tag = pml.AnyTag
	}
	var taken *letter
	switch ready := len(o.candidates(source, tag)) > 0; {
	case s.Action == "send":
		o.mail(s.Source, s.Tag)
	case s.Action == "probe" && ready:
		o.saw(source, tag, o.must(o.root.Probe(o.ctx, source, tag)))
	case s.Action == "probe" && len(o.blocked[tag]) < 2:
		o.blocked[tag] = append(o.blocked[tag], o.blockProbe(tag))
	case s.Action == "receive" && ready:
		taken = o.saw(source, tag, modes[s.Mode].receive(o.job, tag))
	case s.Action == "receive from" && ready:
		taken = o.saw(source, tag, o.recv(source, tag))
	}
	if taken != nil {
		o.waiting = slices.DeleteFunc(o.waiting, func(l *letter) bool { return l == taken })
		if s.Refill {
			o.mail(taken.source, taken.tag)
		}
	}
}

// Under each of these policies, an answer also stands until its message is taken.
func TestPromisesHoldInAnyMixOfTagsProbesAndReceives(t *testing.T) {
	for name, c := range map[string]struct {
		policy  match.Policy
		promise promise
	}{
		"round-robin": {policies.RoundRobin(), neverTwiceForOneSource},
		"age-ordered": {policies.AgeOrdered(), onlyForOlder},
		"weighted":    {policies.Weighted(policies.Shares{Weights: map[int]int{2: 3}, ByBytes: true, Quantum: 50}), func(tester, int, *letter, *letter) {}},
	} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				senders := rapid.IntRange(3, 6).Draw(t, "senders")
				loops := rapid.SliceOfN(rapid.SliceOfN(steps(senders), 1, 8), 6, 10).Draw(t, "loops")
				rapid.SyncTest(t, func(t *rapid.T) {
					o := &observer{
						job: newJob(t, senders, c.policy), promise: c.promise,
						answered: map[int]*letter{}, blocked: map[int][]func() pml.Status{},
					}
					for _, body := range loops {
						for range 2 * senders {
							for _, s := range body {
								o.perform(s)
							}
						}
					}
					require.Equal(t, o.maxBypass, o.figures().MaxBypass)
				})
			})
		})
	}
}
