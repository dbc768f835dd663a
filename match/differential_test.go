package match_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// TestMain makes rapid repeatable. -rapid.seed=0 gives it a fresh seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	if sampleOnly {
		if err := flag.Set("rapid.checks", "15"); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// sampleOnly cuts the long searches short. See race_test.go.
var sampleOnly bool

// A pair puts each operation to the engine and to its twin, and compares their
// answers and what the policy is told.
type pair struct {
	t       require.TestingT
	engine  *match.Engine[int, int]
	spy     *spy
	bare    bool
	twin    *twin
	values  int
	tickets []issued
}

type issued struct {
	ticket match.Ticket[int, int]
	value  int
}

// A spy hides that a scheduler is memoryless. So a bare pair has none, and compares
// only answers and figures, with the engine's shortcut in use.
func newPair(t require.TestingT, policy match.Policy, naive naivePolicy, bare bool) *pair {
	s := newSpy(policy)
	if !bare {
		policy = s
	}
	return &pair{t: t, engine: match.New[int, int](policy), spy: s, bare: bare, twin: newTwin(naive)}
}

// An answer is comparable, which spares each operation the cost of reflection.
type answer struct {
	Value int
	match.Envelope
	Found bool
}

func answerOf(m *waiting) answer {
	if m == nil {
		return answer{}
	}
	return answer{m.value, m.Envelope, true}
}

func (p *pair) agree(op string, want, got answer, err error) {
	if p.bare {
		p.twin.told = nil
		p.spy.told = nil
	}
	if err != nil || want != got || !slices.Equal(p.twin.told, p.spy.told) {
		require.NoError(p.t, err, op)
		require.Equal(p.t, want, got, op)
		require.Equal(p.t, p.twin.told, p.spy.told, op)
	}
	p.twin.told, p.spy.told = p.twin.told[:0], p.spy.told[:0]
}

func (p *pair) arrive(env match.Envelope) {
	p.values++
	var want, got answer
	var err error
	want.Value, want.Found = p.twin.arrive(env, p.values)
	got.Value, got.Found, err = p.engine.Arrive(env, p.values)
	p.agree("Arrive", want, got, err)
}

func (p *pair) claim(env match.Envelope) {
	var want, got answer
	var err error
	want.Value, want.Found = p.twin.claim(env)
	got.Value, got.Found, err = p.engine.Claim(env)
	p.agree("Claim", want, got, err)
}

func (p *pair) probe(source, tag int) {
	value, env, found, err := p.engine.Probe(source, tag)
	p.agree("Probe", answerOf(p.twin.probe(source, tag)), answer{value, env, found}, err)
}

func (p *pair) take(source, tag int) {
	value, env, found, err := p.engine.Take(source, tag)
	p.agree("Take", answerOf(p.twin.take(source, tag)), answer{value, env, found}, err)
}

func (p *pair) post(source, tag int) {
	p.values++
	value, env, ticket, err := p.engine.Post(source, tag, p.values)
	p.agree("Post", answerOf(p.twin.post(source, tag, p.values)), answer{value, env, !ticket.Posted()}, err)
	p.tickets = append(p.tickets, issued{ticket, p.values})
}

// cancel tries a ticket, counted from the latest. It may be stale, or zero.
func (p *pair) cancel(age int) {
	if len(p.tickets) == 0 {
		return
	}
	r := p.tickets[len(p.tickets)-1-age%len(p.tickets)]
	var want, got answer
	if p.twin.cancel(r.value) {
		want = answer{Value: r.value, Found: true}
	}
	p.agree("Posted", answer{Found: want.Found}, answer{Found: r.ticket.Posted()}, nil)
	got.Value, got.Found = p.engine.Cancel(r.ticket)
	p.agree("Cancel", want, got, nil)
}

// mislead has the policy name a source with no candidate. The twin is left alone,
// since the operations must have no effect.
func (p *pair) mislead(source, tag int) {
	if p.bare || p.twin.oldest(match.AnySource, tag) == nil || source != match.AnySource && p.twin.oldest(source, tag) != nil {
		return
	}
	p.spy.lie = &source
	_, _, probed, probeErr := p.engine.Probe(match.AnySource, tag)
	_, _, took, takeErr := p.engine.Take(match.AnySource, tag)
	_, _, ticket, postErr := p.engine.Post(match.AnySource, tag, 0)
	p.spy.lie = nil
	for _, err := range []error{probeErr, takeErr, postErr} {
		require.Equal(p.t, &match.ChoiceError{Policy: "*match_test.spy", Tag: tag, Source: source}, err)
	}
	p.agree("a wrong choice", answer{}, answer{Found: probed || took || ticket.Posted()}, nil)
}

func (p *pair) inspect(source int) {
	require.Equal(p.t, p.twin.allFigures(), p.engine.Figures())

	unexpected, posted := p.engine.Len()
	require.Equal(p.t, [2]int{len(p.twin.unexpected), len(p.twin.posted)}, [2]int{unexpected, posted})

	var want, got []answer
	for _, m := range p.twin.unexpected {
		if fits(m.Envelope, source, match.AnyTag) {
			want = append(want, answerOf(m))
		}
	}
	for env, value := range p.engine.Unexpected(source) {
		got = append(got, answer{value, env, true})
	}
	require.Equal(p.t, want, got)

	require.Len(p.t, p.engine.Posted(), posted)
	for i, r := range p.engine.Posted() {
		require.Equal(p.t, p.twin.posted[i], posting{r.Source, r.Tag, r.Value})
		require.True(p.t, slices.Contains(p.tickets, issued{r.Ticket, r.Value}), "not the ticket that Post gave")
	}
	named := slices.DeleteFunc(p.engine.Posted(), func(r match.Receive[int, int]) bool { return r.Source != source })
	require.True(p.t, slices.Equal(named, p.engine.PostedFrom(source)), "PostedFrom(%d)", source)
}

// finish shows that nothing was lost.
func (p *pair) finish() {
	p.inspect(match.AnySource)
	for len(p.twin.unexpected) > 0 {
		p.take(match.AnySource, match.AnyTag)
	}
	for age := range p.tickets {
		p.cancel(age)
	}
	p.inspect(match.AnySource)
}

// An operation is drawn once, and performed on each lap of a loop.
type operation struct {
	Name string
	match.Envelope
	AnySource, AnyTag bool
	Age               int
}

func operations(names []string, sources, tags []int) *rapid.Generator[operation] {
	return rapid.Custom(func(t *rapid.T) operation {
		return operation{
			Name: rapid.SampledFrom(names).Draw(t, "name"),
			Envelope: match.Envelope{
				Source: rapid.SampledFrom(sources).Draw(t, "source"),
				Tag:    rapid.SampledFrom(tags).Draw(t, "tag"),
				Size:   rapid.SampledFrom([]int{0, 100, 101, 250, 1000}).Draw(t, "size"),
			},
			AnySource: rapid.Bool().Draw(t, "any source"),
			AnyTag:    rapid.Bool().Draw(t, "any tag"),
			Age:       rapid.IntRange(0, 8).Draw(t, "age"),
		}
	})
}

func (p *pair) perform(op operation) {
	source, tag := op.Source, op.Tag
	if op.AnySource {
		source = match.AnySource
	}
	if op.AnyTag {
		tag = match.AnyTag
	}
	switch op.Name {
	case "arrive":
		p.arrive(op.Envelope)
	case "claim":
		p.claim(op.Envelope)
	case "probe":
		p.probe(source, tag)
	case "take":
		p.take(source, tag)
	case "post":
		p.post(source, tag)
	case "cancel":
		p.cancel(op.Age)
	case "mislead":
		p.mislead(source, tag)
	}
}

// Programs that post receives seldom keep a backlog, so some post none.
var mixes = [][]string{
	{"arrive", "take", "arrive", "probe", "arrive", "take", "mislead", "claim"},
	{"arrive", "post", "arrive", "take", "cancel", "probe", "claim", "mislead"},
}

func TestEngineAgreesWithItsTwin(t *testing.T) {
	casts := map[string]struct{ sources, tags []int }{
		"dense": {[]int{0, 1, 2, 3}, []int{0, 1, 2}},
		// Either side of the edges of words and of blocks in a bitmap of ranks.
		"sparse": {[]int{256, 255, 0, 63, 64, 511, 512, 1 << 20, match.MaxTag - 1, match.MaxTag}, []int{0, match.MaxTag}},
	}
	for _, c := range everyPolicy {
		for name, cast := range casts {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				rapid.Check(t, func(t *rapid.T) {
					p := newPair(t, c.policy, c.naive(), rapid.Bool().Draw(t, "bare"))
					body := rapid.SliceOfN(operations(rapid.SampledFrom(mixes).Draw(t, "mix"), cast.sources, cast.tags), 1, 12)
					for range rapid.IntRange(4, 16).Draw(t, "loops") {
						ops := body.Draw(t, "body")
						for range rapid.IntRange(1, 8).Draw(t, "laps") {
							for _, op := range ops {
								p.perform(op)
							}
						}
						p.inspect(ops[0].Source)
					}
					p.finish()
				})
			})
		}
	}
}

// The figures and both queues are compared all along, with short queues and with long ones.
func TestEngineAgreesWithItsTwinAtEachDepth(t *testing.T) {
	sources := []int{0, 1, 2, 64, 255, 256, 511, 1 << 20}
	for i := range 2 * len(everyPolicy) {
		c := everyPolicy[i/2]
		p, random := newPair(t, c.policy, c.naive(), i%2 == 0), rand.New(rand.NewPCG(3, uint64(i)))
		for step := range 1200 {
			names := mixes[step/300%2]
			p.perform(operation{
				Name:      names[random.IntN(len(names))],
				Envelope:  match.Envelope{Source: sources[random.IntN(len(sources))], Tag: random.IntN(3), Size: 50 * random.IntN(8)},
				AnySource: random.IntN(3) > 0, AnyTag: random.IntN(2) == 0, Age: random.IntN(4),
			})
			if step%40 == 0 {
				p.inspect(step/40%3 - 1)
			}
		}
		p.finish()
	}
}

// Here each lap moves on to other sources or tags, so that idle lanes, patterns,
// choosers and blocks of ranks overflow their caches and are built again, while
// others stay in use throughout.
func TestEngineAgreesWithItsTwinAsItsCachesTurnOver(t *testing.T) {
	const laps, backlog = 1200, 24
	strides := []struct{ source, tag int }{{0, 1}, {1, 0}, {97, 0}, {257, 3}, {1, 1}, {0, 1}, {64, 0}, {1, 7}}
	if sampleOnly {
		strides = strides[:1]
	}
	for _, c := range everyPolicy {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for seed, stride := range strides {
				body := rapid.SliceOfN(operations(mixes[seed/2%2], []int{0, 1, 300}, []int{0, 1, 5}), 8, 10).Example(seed)
				p := newPair(t, c.policy, c.naive(), seed%2 == 1)
				for lap := range laps {
					for i, op := range body {
						// Some steps stay put, and the rest come back to where they were.
						if i%4 != 3 {
							op.Source += lap % (laps / 2) * stride.source
							op.Tag += lap % (laps / 2) * stride.tag
						}
						p.perform(op)
					}
					for len(p.twin.unexpected) > backlog {
						p.take(match.AnySource, p.twin.unexpected[lap%backlog].Tag)
					}
					for len(p.twin.posted) > backlog {
						r := p.twin.posted[lap%backlog]
						p.arrive(match.Envelope{Source: max(r.source, 0), Tag: max(r.tag, 0)})
					}
				}
				p.finish()
			}
		})
	}
}

// A lane that went idle is due to be dropped from the cache. If it has come back
// into use by then, it must stay.
func TestWhatWaitsSurvivesAChurnOfOtherTags(t *testing.T) {
	c := everyPolicy[0]
	p := newPair(t, c.policy, c.naive(), true)
	visit := func(source, tag int) {
		p.arrive(match.Envelope{Source: source, Tag: tag})
		p.take(source, tag)
	}
	for tag := range 3 {
		visit(1, tag)
	}
	p.arrive(match.Envelope{Source: 1, Tag: 0})
	p.post(1, 1)
	p.post(match.AnySource, 2)
	for tag := 10; tag < 3000; tag++ {
		visit(2, tag)
	}
	p.inspect(match.AnySource)
	p.take(match.AnySource, 0)
	p.arrive(match.Envelope{Source: 1, Tag: 1})
	p.arrive(match.Envelope{Source: 1, Tag: 2})
	require.Empty(t, p.twin.posted)
	p.finish()
}

// The lane that was used last can be dropped from the cache while receives with
// wildcards empty the others.
func TestTheLatestLaneIsBuiltAgainAfterAChurn(t *testing.T) {
	const tags = 3000
	e := match.New[int, int](policies.RoundRobin())
	arrive := func(source, tag int) {
		_, _, err := e.Arrive(match.Envelope{Source: source, Tag: tag}, 0)
		require.NoError(t, err)
	}
	take := func(source, tag int) match.Envelope {
		_, env, found, err := e.Take(source, tag)
		require.NoError(t, err)
		require.True(t, found)
		return env
	}
	for tag := range tags {
		arrive(2, tag)
	}
	arrive(1, tags)
	take(1, tags)
	for range tags {
		take(2, match.AnyTag)
	}
	arrive(1, tags)
	require.Equal(t, match.Envelope{Source: 1, Tag: tags}, take(match.AnySource, tags))
}

func TestEngineAgreesWithItsTwinOnManySourcesAtOnce(t *testing.T) {
	for _, c := range everyPolicy {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, c.policy, c.naive(), true)
			for i := range 300 {
				p.arrive(match.Envelope{Source: i * i * 7919 % 3001, Tag: i % 2, Size: i % 100})
			}
			p.finish()
		})
	}
}

// With deep backlogs in random order, a source's next message belongs anywhere among
// the candidates.
func TestEngineAgreesWithItsTwinOnShuffledBacklogs(t *testing.T) {
	for _, c := range everyPolicy {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const sources, waiting = 40, 150
			p, random := newPair(t, c.policy, c.naive(), true), rand.New(rand.NewPCG(1, 2))
			for i := range 4 * waiting {
				p.arrive(match.Envelope{Source: random.IntN(sources), Tag: random.IntN(2), Size: random.IntN(400)})
				if i < waiting {
					continue
				}
				source := match.AnySource
				if i%3 == 0 {
					source = random.IntN(sources)
				}
				p.take(source, random.IntN(3)-1)
			}
			p.finish()
		})
	}
}

// A source is packed into a key with a tag, so one that is out of range must not
// be taken for another.
func TestWildChoicesAreRefused(t *testing.T) {
	c := everyPolicy[0]
	p := newPair(t, c.policy, c.naive(), true)
	p.arrive(match.Envelope{Source: 0, Tag: 0})
	p.arrive(match.Envelope{Source: 1, Tag: 0})
	for _, source := range []int{-1, -2, 2, math.MinInt, math.MaxInt, math.MaxInt>>31 + 2} {
		p.mislead(source, 0)
		p.mislead(source, match.AnyTag)
	}
	p.finish()
}
