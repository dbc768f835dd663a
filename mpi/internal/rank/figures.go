package rank

import (
	"maps"
	"slices"
	"time"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/match"
)

// A Pattern is what sources compete for: a tag or any tag, or else the answers of
// MPI_Waitany on one list.
type Pattern struct{ tag, list int }

// PatternOf returns the pattern of a list, or if that is 0, of a tag.
func PatternOf(tag, list int) Pattern {
	if list != 0 {
		return Pattern{list: list}
	}
	return Pattern{tag: tag}
}

// figures count how often the sources of one communicator are passed over. They
// go only by what they are told is waiting, so the same code gives exact counts
// for a cured rank and lower bounds for an observed one.
//
// Memory follows what is waiting, plus one record for each source.
type figures struct {
	number int
	group  Group

	received int
	sources  map[int]*source
	patterns map[Pattern]choices // those with a candidate
	delays   map[candidate]delay

	// The wildcard receives that the library has, and the program has not collected.
	postedAs map[uint64]Pattern
	posted   map[Pattern]int
}

type source struct {
	rankfile.Source
	held     int // messages in the engine
	servedAt int // figures.received, when one of its messages last was
}

// choices are those of one pattern.
type choices struct {
	count      int
	answered   int // the source of the last answer, while that message waits; or -1
	candidates int
}

type candidate struct {
	Pattern
	source int
}

// A delay is the time since a message became its source's candidate.
type delay struct {
	tag      int
	unpassed int // its pattern's choices, less the times that it was passed over
	received int
	since    time.Time
}

func newFigures(number int, g Group) *figures {
	return &figures{
		number: number, group: g,
		sources: map[int]*source{}, patterns: map[Pattern]choices{}, delays: map[candidate]delay{},
		postedAs: map[uint64]Pattern{}, posted: map[Pattern]int{},
	}
}

// meet returns the record of m's source. It comes before any other call about that source.
func (f *figures) meet(m Message) *source {
	s := f.sources[m.Source]
	if s == nil {
		s = &source{Source: rankfile.Source{Source: m.Source, WorldRank: m.Source}}
		if f.group.WorldRanks != nil {
			s.WorldRank = f.group.WorldRanks[m.Source]
		}
		f.sources[m.Source] = s
	}
	return s
}

func (f *figures) post(id uint64, p Pattern) {
	f.postedAs[id] = p
	f.posted[p]++
}

func (f *figures) collect(id uint64) {
	if p, known := f.postedAs[id]; known {
		delete(f.postedAs, id)
		if f.posted[p]--; f.posted[p] == 0 {
			delete(f.posted, p)
		}
	}
}

// wait gives a source a candidate with this tag, unless it has one. The receives that
// are posted by now may have matched before it came, so their answers will not count.
func (f *figures) wait(p Pattern, source, tag int) {
	if _, known := f.delays[candidate{p, source}]; known {
		return
	}
	c, contested := f.patterns[p]
	if !contested {
		c.answered = -1
	}
	c.candidates++
	f.patterns[p] = c
	f.delays[candidate{p, source}] = delay{tag: tag, unpassed: c.count + f.posted[p], received: f.received, since: time.Now()}
}

// choose counts an answer against every candidate but that of source. To repeat
// the last answer is no choice.
func (f *figures) choose(p Pattern, source int) {
	if c := f.patterns[p]; c.answered != source {
		c.answered = source
		c.count++
		f.patterns[p] = c
		d := f.delays[candidate{p, source}]
		d.unpassed++
		f.delays[candidate{p, source}] = d
	}
}

// leave ends the delay of a source's candidate, if it has one.
func (f *figures) leave(p Pattern, source int) {
	at := candidate{p, source}
	d, known := f.delays[at]
	if !known {
		return
	}
	f.charge(f.sources[source], at, d, false)
	delete(f.delays, at)
	c := f.patterns[p]
	if c.answered == source {
		c.answered = -1
	}
	if c.candidates--; c.candidates == 0 {
		delete(f.patterns, p)
	} else {
		f.patterns[p] = c
	}
}

// take ends the delays of a source's oldest message with this tag, or of all.
func (f *figures) take(source, tag int) {
	anyTag := Pattern{tag: match.AnyTag}
	if oldest, known := f.delays[candidate{anyTag, source}]; known && (tag == oldest.tag || tag == match.AnyTag) {
		f.leave(anyTag, source)
		tag = oldest.tag
	} else if tag == match.AnyTag { // any of those that were seen may be the oldest
		for p := range f.patterns {
			if p.list == 0 {
				f.leave(p, source)
			}
		}
	}
	f.leave(Pattern{tag: tag}, source)
}

// serve notes the receipt of a source's oldest message with this tag.
func (f *figures) serve(source, tag int) {
	f.take(source, tag)
	f.count(source)
}

func (f *figures) count(source int) {
	f.received++
	s := f.sources[source]
	s.Served++
	s.servedAt = f.received
}

// charge adds a delay, as it stands now, to the record of its source.
func (f *figures) charge(s *source, at candidate, d delay, waiting bool) {
	pattern := at.tag
	switch {
	case at.list != 0:
		pattern = rankfile.AnyTag
	case at.tag == match.AnyTag:
		s.MaxWait = max(s.MaxWait, f.received-d.received)
	default:
		// The source's oldest of all has waited since the source was last served, at least.
		s.MaxWait = max(s.MaxWait, f.received-max(d.received, s.servedAt))
	}
	passedOver := f.patterns[at.Pattern].count - d.unpassed
	if passedOver > 0 && (s.Worst == nil || passedOver > s.Worst.Count) {
		s.Worst = &rankfile.Bypass{
			Count: passedOver, Tag: d.tag, Pattern: pattern, Waitany: at.list != 0,
			Seconds: time.Since(d.since).Seconds(), Waiting: waiting,
		}
	}
}

// report returns the figures, with the messages that still wait.
func (f *figures) report() rankfile.Comm {
	sources := make(map[int]*source, len(f.sources))
	for rank, s := range f.sources {
		sources[rank] = new(*s)
	}
	for at, d := range f.delays {
		s := sources[at.source]
		f.charge(s, at, d, true)
		// The candidate for any tag is the source's oldest message, where it is known.
		oldest, known := f.delays[candidate{Pattern{tag: match.AnyTag}, at.source}]
		if !known {
			oldest = d
		}
		if seconds := time.Since(oldest.since).Seconds(); s.Oldest == nil || seconds > s.Oldest.Seconds {
			s.Waiting, s.Oldest = max(s.held, 1), &rankfile.Oldest{Tag: oldest.tag, Seconds: seconds}
		}
	}
	for at, d := range f.delays {
		if oldest := sources[at.source].Oldest; d.tag == oldest.Tag {
			oldest.PassedOver = max(oldest.PassedOver, f.patterns[at.Pattern].count-d.unpassed)
		}
	}
	report := rankfile.Comm{Number: f.number, Name: f.group.Name, Size: f.group.Size}
	for _, rank := range slices.Sorted(maps.Keys(sources)) {
		report.Sources = append(report.Sources, sources[rank].Source)
	}
	return report
}
