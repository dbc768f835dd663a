package policytest_test

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/fairmatch/fairmatch/match"
)

// This file has schedulers as a researcher would write them, each with the mistakes
// that its family invites. An empty mistake is the correct one.

type mistake string

// A textbook is a policy of one family.
type textbook struct {
	family func(*line) match.Chooser
	mistake
	shared *memory // only if that is the mistake
}

func (t textbook) String() string { return cmp.Or(string(t.mistake), "correct") }

func (t textbook) NewScheduler() match.Scheduler {
	s := &textbookScheduler{t, t.shared}
	if s.memory == nil {
		s.memory = newMemory()
	}
	if t.mistake == "claims to be memoryless" {
		return forgetful{s}
	}
	return s
}

// A memory is what a scheduler keeps across idle periods.
type memory struct {
	random *rand.Rand
	clock  int
	served map[[2]int]int // the clock when each tag and source last was
}

func newMemory() *memory {
	return &memory{random: rand.New(rand.NewPCG(1, 2)), served: map[[2]int]int{}}
}

type textbookScheduler struct {
	textbook
	*memory
}

func (s *textbookScheduler) Open(tag int) match.Chooser {
	return s.family(&line{textbookScheduler: s, tag: tag})
}

type forgetful struct{ match.Scheduler }

func (forgetful) Memoryless() {}

const quantum = 1500

func tickets(source int) int { return 1 + source%3 }

func bytesOf(size int) int { return max(size, 64) }

// A line has one pattern's waiting sources, in the order that they joined it.
type line struct {
	*textbookScheduler
	tag   int
	flows []*flow
}

type flow struct {
	match.Candidate
	count int // a deficit, a virtual time or an age
}

func (l *line) flow(source int) *flow {
	return l.flows[slices.IndexFunc(l.flows, func(f *flow) bool { return f.Source == source })]
}

func (l *line) least(key func(*flow) int) *flow {
	return slices.MinFunc(l.flows, func(a, b *flow) int { return cmp.Compare(key(a), key(b)) })
}

func (l *line) Add(c match.Candidate) { l.flows = append(l.flows, &flow{Candidate: c}) }

func (l *line) Replace(_, next match.Candidate) { l.flow(next.Source).Candidate = next }

func (l *line) Remove(taken match.Candidate) {
	l.flows = slices.DeleteFunc(l.flows, func(f *flow) bool { return f.Source == taken.Source })
}

func (l *line) rotate() {
	first := l.flows[0]
	l.flows[copy(l.flows, l.flows[1:])] = first
}

// deficits is deficit round-robin by bytes.
type deficits struct{ *line }

var deficitLimits = map[mistake]int{"deficits stop at 8 KiB": 8 << 10, "deficits stop at 1 MiB": 1 << 20}

func deficitRoundRobin(l *line) match.Chooser { return deficits{l} }

func (d deficits) cost(c match.Candidate) int {
	switch d.mistake {
	case "messages are free after 100,000":
		if d.clock > 100_000 {
			return 0
		}
	case "empty messages are free":
		return c.Size
	case "sizes have 16 bits":
		return bytesOf(int(uint16(c.Size)))
	}
	return bytesOf(c.Size)
}

func (d deficits) Add(c match.Candidate) {
	f, place := &flow{Candidate: c}, len(d.flows)
	if d.mistake == "newcomers stand second in line" {
		f.count, place = quantum, min(place, 1)
	}
	d.flows = slices.Insert(d.flows, place, f)
}

func (d deficits) Replace(taken, next match.Candidate) {
	f := d.flow(taken.Source)
	f.Candidate = next
	d.clock++
	if d.mistake == "the next message is charged" {
		taken = next
	}
	if f.count -= d.cost(taken); d.mistake != "debts have no limit" {
		f.count = max(f.count, 0)
	}
}

func (d deficits) Choose() int {
	for tries := 0; ; tries++ {
		f := d.flows[0]
		if f.count >= d.cost(f.Candidate) {
			return f.Source
		}
		f.count += quantum * tickets(f.Source)
		if limit := deficitLimits[d.mistake]; limit > 0 && tries < 1000*len(d.flows) {
			f.count = min(f.count, limit)
		}
		d.rotate()
	}
}

// virtualTime serves the least virtual time: stride scheduling, or fair queueing by bytes.
type virtualTime struct {
	*line
	cost func(size int) int
	now  int
}

func stride(l *line) match.Chooser {
	return &virtualTime{line: l, cost: func(int) int { return 1 << 20 }}
}

func fairQueueing(l *line) match.Chooser { return &virtualTime{line: l, cost: bytesOf} }

func (v *virtualTime) Add(c match.Candidate) {
	start := v.now + 6*v.cost(c.Size)/tickets(c.Source)
	switch v.mistake {
	case "newcomers start at zero":
		start = 0
	case "newcomers start behind the clock":
		start = v.now - 1
	}
	v.flows = append(v.flows, &flow{c, start})
}

func (v *virtualTime) Replace(taken, next match.Candidate) {
	f := v.flow(taken.Source)
	if f == v.first() {
		v.now = f.count
	}
	step := 6 * v.cost(next.Size) / tickets(next.Source)
	if v.mistake == "division comes first" {
		step = v.cost(next.Size) / (100 * tickets(next.Source)) * 600
	}
	f.Candidate, f.count = next, v.now+step
	if v.mistake == "virtual time has 32 bits" {
		f.count = int(uint32(f.count))
	}
}

func (v *virtualTime) Remove(taken match.Candidate) {
	if f := v.first(); f.Source == taken.Source {
		v.now = f.count
	}
	v.line.Remove(taken)
}

func (v *virtualTime) first() *flow { return v.least(func(f *flow) int { return f.count }) }

func (v *virtualTime) Choose() int { return v.first().Source }

// draws is a lottery, whose winner stands until its message is taken.
type draws struct {
	*line
	winner *flow
}

func lottery(l *line) match.Chooser { return &draws{line: l} }

func (d *draws) Replace(taken, next match.Candidate) {
	d.winner = nil
	d.line.Replace(taken, next)
}

func (d *draws) Remove(taken match.Candidate) {
	d.winner = nil
	d.line.Remove(taken)
}

func (d *draws) Choose() int {
	if d.winner != nil && d.mistake != "each probe draws again" {
		return d.winner.Source
	}
	held := func(i int) int {
		if i == 0 && d.mistake == "the first has a twentieth more" {
			return 21 * tickets(d.flows[i].Source)
		}
		return 20 * tickets(d.flows[i].Source)
	}
	total := 0
	for i := range d.flows {
		total += held(i)
	}
	ticket := d.random.IntN(total)
	switch d.mistake {
	case "the last ticket is never drawn":
		ticket = d.random.IntN(max(total-20, 1))
	case "one byte is drawn":
		ticket = d.random.IntN(256) % total
	}
	for i := 0; ticket >= 0; i++ {
		d.winner, ticket = d.flows[i], ticket-held(i)
	}
	return d.winner.Source
}

// stamps serves the source that was served least recently.
type stamps struct{ *line }

func leastRecent(l *line) match.Chooser { return stamps{l} }

func (s stamps) key(source int) [2]int {
	switch s.mistake {
	case "one stamp for all tags":
		return [2]int{0, source}
	case "ranks have 8 bits":
		return [2]int{s.tag, source % 256}
	case "tags have 8 bits":
		return [2]int{s.tag & 255, source}
	}
	return [2]int{s.tag, source}
}

func (s stamps) stamp(source int) {
	if s.clock++; s.mistake == "the clock has 16 bits" {
		s.clock %= 1 << 16
	}
	s.served[s.key(source)] = s.clock
}

func (s stamps) Replace(taken, _ match.Candidate) { s.stamp(taken.Source) }

func (s stamps) Remove(taken match.Candidate) {
	if s.stamp(taken.Source); s.mistake == "a source that leaves is forgotten" {
		delete(s.served, s.key(taken.Source))
	}
	s.line.Remove(taken)
}

func (s stamps) Choose() int {
	return s.least(func(f *flow) int { return s.served[s.key(f.Source)] }).Source
}

// ages serves the least of a number that falls by one for each receive waited through.
type ages struct {
	*line
	rank func(match.Candidate) int
}

func priorityWithAgeing(l *line) match.Chooser {
	return ages{l, func(c match.Candidate) int { return 50 * (c.Source % 4) }}
}

func shortestFirst(l *line) match.Chooser {
	return ages{l, func(c match.Candidate) int { return c.Size }}
}

func (a ages) Add(c match.Candidate) {
	if a.line.Add(c); a.mistake == "an arrival resets the ages" {
		for _, f := range a.flows {
			f.count = 0
		}
	}
}

func (a ages) age() {
	for _, f := range a.flows {
		switch f.count++; a.mistake {
		case "no ageing":
			f.count = 0
		case "ages have 7 bits":
			f.count %= 128
		case "ages stop at 65,535":
			f.count = min(f.count, 65535)
		}
	}
}

func (a ages) Replace(taken, next match.Candidate) {
	a.age()
	f := a.flow(taken.Source)
	if f.Candidate = next; a.mistake != "the next message inherits the age" {
		f.count = 0
	}
}

func (a ages) Remove(taken match.Candidate) {
	a.age()
	a.line.Remove(taken)
}

func (a ages) Choose() int {
	return a.least(func(f *flow) int { return a.rank(f.Candidate) - f.count }).Source
}

// levels gives the even and the odd ranks alternate turns, each in its own line.
type levels struct {
	*line
	turn int
}

func twoLevel(l *line) match.Chooser { return &levels{line: l} }

func (l *levels) Add(c match.Candidate) {
	if l.line.Add(c); l.mistake == "a newcomer's group goes next" {
		l.turn = c.Source % 2
	}
}

func (l *levels) Replace(taken, next match.Candidate) {
	l.Remove(taken)
	l.line.Add(next)
}

func (l *levels) Remove(taken match.Candidate) {
	if taken.Source == l.Choose() || l.mistake == "every receive flips the turn" {
		l.turn ^= 1
	}
	l.line.Remove(taken)
}

func (l *levels) Choose() int {
	seen := l.flows
	if l.mistake == "the scan stops at 128" {
		seen = seen[max(0, len(seen)-128):]
	}
	f := seen[max(0, slices.IndexFunc(seen, func(f *flow) bool { return f.Source%2 == l.turn }))]
	l.turn = f.Source % 2
	return f.Source
}

// buckets serves the first source that has a token, and refills all when none has.
type buckets struct{ *line }

func tokenBucket(l *line) match.Chooser { return buckets{l} }

const burst = 4

func (b buckets) Add(c match.Candidate) {
	if b.line.Add(c); b.mistake == "newcomers have a full bucket" {
		b.flow(c.Source).count = burst
	}
}

func (b buckets) Replace(taken, _ match.Candidate) {
	f := b.flow(taken.Source)
	if f.count--; b.mistake == "tokens are unsigned" {
		f.count = int(uint32(f.count))
	}
	f.count = max(f.count, 0)
}

func (b buckets) Choose() int {
	if i := slices.IndexFunc(b.flows, func(f *flow) bool { return f.count > 0 }); i >= 0 {
		if b.mistake == "newcomers have a full bucket" {
			return b.least(func(f *flow) int { return -f.count }).Source
		}
		return b.flows[i].Source
	}
	for _, f := range b.flows {
		f.count = burst
	}
	return b.flows[0].Source
}

// arrivals serves the oldest message.
type arrivals struct{ *line }

func oldestFirst(l *line) match.Chooser { return arrivals{l} }

func (a arrivals) Choose() int {
	return a.least(func(f *flow) int {
		if a.mistake == "arrivals have 16 bits" {
			return int(uint16(f.Arrival))
		}
		return int(f.Arrival)
	}).Source
}

// queues serves new sources before old ones, as FQ-CoDel does. A new one that empties
// must go once through the old line before it counts as new again.
type queues struct {
	*line
	old []int // which may have left
}

func newBeforeOld(l *line) match.Chooser { return &queues{line: l} }

func (q *queues) Replace(taken, _ match.Candidate) {
	q.old = append(slices.DeleteFunc(q.old, func(s int) bool { return s == taken.Source }), taken.Source)
}

func (q *queues) Remove(taken match.Candidate) {
	if q.Replace(taken, taken); q.mistake == "a source that empties is new again" {
		q.old = q.old[:len(q.old)-1]
	}
	q.line.Remove(taken)
}

func (q *queues) Choose() int {
	for _, f := range q.flows {
		if !slices.Contains(q.old, f.Source) {
			return f.Source
		}
	}
	for !slices.ContainsFunc(q.flows, func(f *flow) bool { return f.Source == q.old[0] }) {
		q.old = q.old[1:]
	}
	return q.old[0]
}
