package inspect

import (
	"context"
	"strings"
	"time"
	"unicode"
)

// A Report is what an inspection found. Its text is safe to print on a terminal.
type Report struct {
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"` // the gravest first
	Ranks    []Rank    `json:"ranks"`
}

// A Kind is the word that a finding begins with.
type Kind string

// The kinds, from the gravest.
const (
	Deadlock    Kind = "deadlock"
	Cycle       Kind = "cycle"
	Silent      Kind = "silent"
	Gone        Kind = "left"
	Undelivered Kind = "undelivered"
	Mismatch    Kind = "mismatch"
	PassedOver  Kind = "passed over"
	FlowControl Kind = "flow control"
	Awaited     Kind = "awaited"
	Waiting     Kind = "waiting"
)

// A Finding is one thing that is wrong, or may be. Its Ranks are those to look at first.
type Finding struct {
	Kind    Kind     `json:"kind"`
	Ranks   []int    `json:"ranks"`
	Text    string   `json:"text"`
	Details []string `json:"details,omitempty"`
}

// A State is what a rank did between the two looks.
type State string

// The states.
const (
	Blocked     State = "blocked" // nothing moved, and it has a goroutine in a blocking call
	Polling     State = "polling" // nothing moved, and it probed or tested in vain
	Outside     State = "outside" // nothing moved, and it did neither
	Active      State = "active"  // messages moved
	Unreachable State = "silent"  // it did not answer
	Departed    State = "left"    // it has closed or failed
)

// A Rank is one line of the report's table.
type Rank struct {
	Rank  int    `json:"rank"`
	State State  `json:"state"`
	Host  string `json:"host,omitempty"`
	PID   int    `json:"pid,omitempty"`
	// WaitsFor has the ranks that it names. A wildcard names none.
	WaitsFor []int `json:"waits_for"`
	// Waits describes what it waits in.
	Waits      []string      `json:"waits"`
	Waited     time.Duration `json:"waited_ns"`
	Unexpected int           `json:"unexpected"`
	Held       int           `json:"held"`
}

// Pause is the time between the two looks.
const Pause = 200 * time.Millisecond

// Run takes both looks. The second is given the first, and should add the goroutines of
// each rank whose activity has not changed.
func Run(ctx context.Context, look func(first *Look) Look) (Report, error) {
	first := look(nil)
	select {
	case <-time.After(Pause):
	case <-ctx.Done():
		return Report{}, ctx.Err()
	}
	second := look(&first)
	return Analyze(first, second), ctx.Err()
}

func (r Report) String() string {
	var b strings.Builder
	for _, f := range r.Findings {
		b.WriteString(string(f.Kind) + ": " + f.Text + "\n")
		for _, detail := range f.Details {
			b.WriteString("  " + detail + "\n")
		}
	}
	return b.String() + r.Summary + "\n"
}

// Printable replaces whatever could move a terminal's cursor, or reorder a line.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}
