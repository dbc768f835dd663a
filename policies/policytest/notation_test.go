package policytest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fairmatch/fairmatch/match"
)

// parse reads a program such as "send 0, send 1 size=8; 24: receive * tag=* refill".
// Semicolons part the loops, which may begin with their laps, and commas the steps. A
// step is an action, a source and any other fields. A star is a wildcard.
func parse(text string) (p program) {
	for part := range strings.SplitSeq(text, ";") {
		l := loop{laps: 1}
		if laps, steps, found := strings.Cut(part, ":"); found {
			l.laps, part = number(strings.TrimSpace(laps)), steps
		}
		for words := range strings.SplitSeq(part, ",") {
			l.steps = append(l.steps, parseStep(strings.Fields(words)))
		}
		p = append(p, l)
	}
	return p
}

var actions = map[string]action{"send": send, "probe": probe, "receive": receive, "probe+receive": probeThenReceive, "reweigh": reweigh}

func parseStep(words []string) step {
	s := step{action: actions[words[0]], source: number(words[1]), refill: slices.Contains(words, "refill"), byTag: slices.Contains(words, "byTag")}
	fields := map[string]*int{"comm": &s.comm, "tag": &s.tag, "size": &s.size, "weight": &s.weight, "followers": &s.followers, "window": &s.window}
	for _, word := range words[2:] {
		if name, value, found := strings.Cut(word, "="); found {
			*fields[name] = number(value)
		}
	}
	return s
}

func number(word string) int {
	n, err := strconv.Atoi(strings.Replace(word, "*", "-1", 1))
	if err != nil {
		panic(err)
	}
	return n
}

// A script is a policy with set answers, such as "0x12 1 0": twelve times source 0,
// then source 1, and then source 0 for ever.
type script string

func (s script) NewScheduler() match.Scheduler {
	var r recital
	for word := range strings.FieldsSeq(string(s)) {
		source, count, repeated := strings.Cut(word, "x")
		if !repeated {
			count = "1"
		}
		r = append(r, slices.Repeat([]int{number(source)}, number(count))...)
	}
	return &r
}

type recital []int

func (r *recital) Open(int) match.Chooser     { return r }
func (*recital) Add(match.Candidate)          {}
func (*recital) Replace(_, _ match.Candidate) {}
func (*recital) Remove(match.Candidate)       {}

func (r *recital) Choose() int {
	source := (*r)[0]
	if len(*r) > 1 {
		*r = (*r)[1:]
	}
	return source
}

func newTrial(policy match.Policy, promises Promises) trial {
	return trial{policy: policy, promises: promises, groupOf: groupsByRank(promises.Groups), watchdog: new(watchdog)}
}

func (t trial) play(text string) *run { return t.run(parse(text), 0, nil) }

// keepRuns returns the runs that t and its copies make from now on.
func (t *trial) keepRuns() *[]*run {
	runs, policy, w := new([]*run), t.policy, t.watchdog
	t.policy = recipe(func() match.Scheduler {
		if !slices.Contains(*runs, w.run) {
			*runs = append(*runs, w.run)
		}
		return policy.NewScheduler()
	})
	return runs
}

func always(n int) func(int) int { return func(int) int { return n } }
