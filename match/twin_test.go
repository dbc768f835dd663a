package match_test

import (
	"maps"
	"slices"

	"github.com/fairmatch/fairmatch/match"
)

// The twin is the engine again, as two plain lists that it searches from the
// front. Messages and receives carry a number as their value.
type twin struct {
	policy     naivePolicy
	unexpected []*waiting
	posted     []posting
	told       []event // what the engine should tell its policy

	arrivals   uint64
	answered   map[int]*waiting // by pattern
	figures    map[int]*match.SourceFigures
	depthSoFar int
}

type waiting struct {
	match.Envelope
	value      int
	arrival    uint64
	passedOver map[int]int // by pattern
	waited     int
}

type posting struct{ source, tag, value int }

func newTwin(policy naivePolicy) *twin {
	return &twin{policy: policy, answered: map[int]*waiting{}, figures: map[int]*match.SourceFigures{}}
}

func fits(env match.Envelope, source, tag int) bool {
	return (source == match.AnySource || source == env.Source) && (tag == match.AnyTag || tag == env.Tag)
}

func (m *waiting) candidate() match.Candidate {
	return match.Candidate{Source: m.Source, Arrival: m.arrival, Size: m.Size}
}

func (w *twin) oldest(source, tag int) *waiting {
	for _, m := range w.unexpected {
		if fits(m.Envelope, source, tag) {
			return m
		}
	}
	return nil
}

// heads returns each source's oldest message for a pattern, in order of arrival.
func (w *twin) heads(tag int) (heads []*waiting) {
	seen := map[int]bool{}
	for _, m := range w.unexpected {
		if fits(m.Envelope, match.AnySource, tag) && !seen[m.Source] {
			seen[m.Source] = true
			heads = append(heads, m)
		}
	}
	return heads
}

func (w *twin) candidates(tag int) (all []match.Candidate) {
	for _, m := range w.heads(tag) {
		all = append(all, m.candidate())
	}
	return all
}

func (w *twin) of(source int) *match.SourceFigures {
	if w.figures[source] == nil {
		w.figures[source] = &match.SourceFigures{Source: source}
	}
	return w.figures[source]
}

// received counts a message that is in neither list any more.
func (w *twin) received(source int, heads []*waiting) {
	w.of(source).Served++
	for _, m := range heads {
		m.waited++
		w.of(m.Source).MaxWait = max(w.of(m.Source).MaxWait, m.waited)
	}
}

func (w *twin) claim(env match.Envelope) (receive int, matched bool) {
	i := slices.IndexFunc(w.posted, func(r posting) bool { return fits(env, r.source, r.tag) })
	if i < 0 {
		return 0, false
	}
	receive = w.posted[i].value
	w.posted = slices.Delete(w.posted, i, i+1)
	w.received(env.Source, w.heads(match.AnyTag))
	return receive, true
}

func (w *twin) arrive(env match.Envelope, value int) (receive int, matched bool) {
	if receive, matched = w.claim(env); matched {
		return receive, true
	}
	w.arrivals++
	m := &waiting{Envelope: env, value: value, arrival: w.arrivals, passedOver: map[int]int{}}
	w.of(env.Source)
	w.unexpected = append(w.unexpected, m)
	w.depthSoFar = max(w.depthSoFar, len(w.unexpected))
	for _, tag := range []int{env.Tag, match.AnyTag} {
		if w.oldest(match.AnySource, tag) == m {
			w.told = append(w.told, event{Call: "Open", Tag: tag})
			w.policy.opened(tag, env.Source)
		}
		if w.oldest(env.Source, tag) == m {
			w.told = append(w.told, event{Call: "Add", Tag: tag, Next: m.candidate()})
		}
		if p, ok := w.policy.(arrivalWatcher); ok {
			p.arrived(tag, m, w.candidates(tag))
		}
	}
	return 0, false
}

func (w *twin) probe(source, tag int) *waiting {
	if first := w.oldest(source, tag); first == nil || source != match.AnySource {
		return first
	}
	w.told = append(w.told, event{Call: "Choose", Tag: tag})
	answer := w.oldest(w.policy.choose(tag, w.candidates(tag)), tag)
	if answer != w.answered[tag] {
		w.answered[tag] = answer
		for _, m := range w.heads(tag) {
			if m != answer {
				m.passedOver[tag]++
				f := w.of(m.Source)
				f.PassedOver++
				f.MaxBypass = max(f.MaxBypass, m.passedOver[tag])
			}
		}
	}
	return answer
}

func (w *twin) take(source, tag int) *waiting {
	m := w.probe(source, tag)
	if m == nil {
		return nil
	}
	w.received(m.Source, slices.DeleteFunc(w.heads(match.AnyTag), func(head *waiting) bool { return head == m }))
	patterns := []int{m.Tag, match.AnyTag}
	before := [][]match.Candidate{w.candidates(m.Tag), w.candidates(match.AnyTag)}
	w.unexpected = slices.DeleteFunc(w.unexpected, func(other *waiting) bool { return other == m })
	for i, tag := range patterns {
		if !slices.Contains(before[i], m.candidate()) {
			continue
		}
		e := event{Call: "Remove", Tag: tag, Taken: m.candidate()}
		if next := w.oldest(m.Source, tag); next != nil {
			e.Call, e.Next = "Replace", next.candidate()
		}
		w.told = append(w.told, e)
		w.policy.taken(tag, m.candidate(), before[i], w.candidates(tag))
	}
	return m
}

func (w *twin) post(source, tag, value int) *waiting {
	m := w.take(source, tag)
	if m == nil {
		w.posted = append(w.posted, posting{source, tag, value})
	}
	return m
}

func (w *twin) cancel(value int) bool {
	before := len(w.posted)
	w.posted = slices.DeleteFunc(w.posted, func(r posting) bool { return r.value == value })
	return len(w.posted) < before
}

func (w *twin) allFigures() match.Figures {
	all := match.Figures{MaxDepth: w.depthSoFar, Sources: []match.SourceFigures{}}
	for _, source := range slices.Sorted(maps.Keys(w.figures)) {
		f := *w.figures[source]
		all.Sources = append(all.Sources, f)
		all.MaxBypass, all.MaxWait = max(all.MaxBypass, f.MaxBypass), max(all.MaxWait, f.MaxWait)
	}
	return all
}
