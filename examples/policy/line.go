package main

import (
	"container/list"

	"github.com/fairmatch/fairmatch/match"
)

// waitInLine serves the sources like a queue at a counter: a source joins at
// the back, and goes to the back again after each message.
type waitInLine struct{}

func (waitInLine) String() string { return "wait-in-line" }

// The policy remembers nothing across patterns, so it is its own scheduler.
func (p waitInLine) NewScheduler() match.Scheduler { return p }

func (waitInLine) Open(int) match.Chooser { return &line{places: map[int]*list.Element{}} }

// A line holds the sources that have a message waiting for one pattern.
type line struct {
	sources list.List
	places  map[int]*list.Element
}

func (l *line) Add(c match.Candidate) { l.places[c.Source] = l.sources.PushBack(c.Source) }

func (l *line) Replace(taken, _ match.Candidate) { l.sources.MoveToBack(l.places[taken.Source]) }

func (l *line) Remove(taken match.Candidate) {
	l.sources.Remove(l.places[taken.Source])
	delete(l.places, taken.Source)
}

func (l *line) Choose() int { return l.sources.Front().Value.(int) }
