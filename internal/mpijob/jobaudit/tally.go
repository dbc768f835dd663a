package jobaudit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
)

// A tally adds up the files of one run. It keeps little of each, since together
// they may have a record for every pair of ranks.
type tally struct {
	report  Report
	sources map[int]*Source
	files   []rankfile.File // by rank, without their figures
	latest  time.Time       // the last rank's start
	causes  causes
}

func newTally(first rankfile.File, limit audit.Limit) *tally {
	// The lists are empty rather than nil, so that their JSON is never null.
	return &tally{sources: map[int]*Source{}, report: Report{
		Size: first.Size, Policy: first.Policy, Library: first.Library, Program: first.Program,
		LowerBounds: first.Policy == rankfile.Native, Limit: limit,
		Starved: []int{}, Starvations: []Starvation{}, Unasked: []Unasked{}, Sources: []Source{}, Findings: []Finding{},
		Missing: []int{}, Spawned: []string{}, Warnings: []string{}, Advice: []string{},
	}}
}

// add takes the files in order of rank.
func (t *tally) add(f rankfile.File) {
	r := &t.report
	r.Seconds = max(r.Seconds, f.Seconds)
	if f.Started.After(t.latest) {
		t.latest = f.Started
	}
	receiver := Receiver{Rank: f.Rank, Host: f.Host, State: f.State}
	for _, c := range f.Comms {
		t.addComm(&receiver, c)
	}
	for rank, served := range f.OmittedServed {
		t.count(rankfile.Source{WorldRank: rank, Served: served})
	}
	r.Receivers = append(r.Receivers, receiver)
	f.Comms, f.OmittedServed = nil, nil
	t.files = append(t.files, f)
	if len(r.Starvations)+len(r.Unasked)+len(r.groups) > 4*MaxListed {
		r.keepWorst()
	}
}

func (t *tally) addComm(receiver *Receiver, c rankfile.Comm) {
	r := &t.report
	senders := slices.DeleteFunc(c.Sources, func(s rankfile.Source) bool { return s.Served == 0 && s.Waiting == 0 && s.Worst == nil })
	limit := r.Limit.For(len(senders))
	asked := askedPatterns(senders)
	var starved group
	for _, s := range senders {
		path := Path{receiver.Rank, c.Number, c.Name, s.WorldRank, s.Source, receiver.State == rankfile.Running}
		total := t.count(s)
		if s.MaxWait > r.MaxWait {
			r.MaxWait, r.WorstWait = s.MaxWait, &Wait{path, s.MaxWait, s.Worst == nil}
		}
		if o := s.Oldest; r.isUnasked(s, asked) {
			r.UnaskedTotal++
			r.Unasked = append(r.Unasked, Unasked{path, o.Tag, o.Seconds, s.Waiting})
		}
		w := s.Worst
		if w == nil {
			continue
		}
		b := Bypass{path, w.Tag, w.Pattern, w.Waitany, w.Count, w.Seconds, !w.Waiting}
		total.MaxBypass, receiver.MaxBypass = max(total.MaxBypass, b.Count), max(receiver.MaxBypass, b.Count)
		if b.Count > r.MaxBypass {
			r.MaxBypass, r.WorstBypass = b.Count, new(b)
		}
		if b.Count > limit {
			total.Starved, receiver.Starves = true, true
			starved = append(starved, Starvation{b, limit})
			t.causes.note(b, len(senders))
		}
	}
	if len(starved) > 0 {
		r.StarvationsTotal += len(starved)
		r.Starvations = append(r.Starvations, starved...)
		slices.SortStableFunc(starved, worstFirst)
		r.groupsTotal++
		r.groups = append(r.groups, starved)
	}
}

// askedPatterns returns those that are known to have been asked for.
func askedPatterns(senders []rankfile.Source) map[int]bool {
	asked := map[int]bool{}
	for _, s := range senders {
		if s.Worst != nil && !s.Worst.Waitany {
			asked[s.Worst.Pattern] = true
		}
	}
	return asked
}

// isUnasked leaves out a message that only came to the front of a backlog, or was
// only found, a moment before the file was written.
func (r *Report) isUnasked(s rankfile.Source, asked map[int]bool) bool {
	const moment = 1 // second
	o := s.Oldest
	if o == nil || o.PassedOver > 0 {
		return false
	}
	next := (asked[o.Tag] || asked[rankfile.AnyTag]) && (s.Served > 0 || r.LowerBounds)
	return !next || o.Seconds >= moment
}

// count adds s to its sender's figures, and returns those.
func (t *tally) count(s rankfile.Source) *Source {
	total := t.sources[s.WorldRank]
	if total == nil {
		total = &Source{Source: s.WorldRank}
		t.sources[s.WorldRank] = total
	}
	total.Served += s.Served
	total.Waiting += s.Waiting
	total.MaxWait = max(total.MaxWait, s.MaxWait)
	t.report.Received += s.Served
	t.report.Operations += 2*s.Served + s.Waiting
	return total
}

func worstFirst(a, b Starvation) int { return b.Count - a.Count }

func (r *Report) keepWorst() {
	r.Starvations = first(MaxListed, r.Starvations, worstFirst)
	r.Unasked = first(MaxListed, r.Unasked, func(a, b Unasked) int { return cmp.Compare(b.Seconds, a.Seconds) })
	r.groups = first(shownGroups, r.groups, func(a, b group) int { return worstFirst(a[0], b[0]) })
}

func first[T any](n int, items []T, order func(a, b T) int) []T {
	slices.SortStableFunc(items, order)
	return slices.Delete(items, min(n, len(items)), len(items))
}

func (t *tally) finish() Report {
	r := &t.report
	r.keepWorst()
	r.Served = make([]int, r.Size)
	for _, rank := range slices.Sorted(maps.Keys(t.sources)) {
		if s := t.sources[rank]; rank >= 0 {
			r.Sources, r.Served[rank] = append(r.Sources, *s), s.Served
			if s.Starved {
				r.Starved = append(r.Starved, rank)
			}
		}
	}
	t.warnOfFiles()
	t.advise()
	return *r
}

// ranks returns those whose files pass the test.
func (t *tally) ranks(test func(rankfile.File) bool) (ranks []int) {
	for _, f := range t.files {
		if test(f) {
			ranks = append(ranks, f.Rank)
		}
	}
	return ranks
}
