package pml

import (
	"context"
	"strings"
	"time"

	"github.com/fairmatch/fairmatch/internal/inspect"
)

// mostNameBytes keeps a line of a report to a line.
const mostNameBytes = 128

// SetName names c in this rank's errors, snapshots and logs, and in any report on the job. It is not
// collective, and communicators made from c do not inherit it. A name is cut to 128 bytes.
func (c *Comm) SetName(name string) {
	c.notNil().ep.lock()
	defer c.ep.unlock()
	c.sight.name = strings.ToValidUTF8(name[:min(len(name), mostNameBytes)], "")
}

// A Report says who waits for whom in a job, and who is passed over or held. Ranks in it are the world's.
type Report struct {
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"` // the gravest first
}

// A Finding is one thing that is wrong, or may be.
type Finding struct {
	// Kind is "deadlock", "cycle", "left", "undelivered", "mismatch", "passed over", "flow control",
	// "awaited" or "waiting", as docs/hangs.md explains. More may be added.
	Kind  string `json:"kind"`
	Ranks []int  `json:"ranks"` // those to look at first
	// Text and Details are for people, and their words may change.
	Text    string   `json:"text"`
	Details []string `json:"details,omitempty"`
}

// String returns the lines that "fairmatch inspect" prints.
func (r Report) String() string {
	same := inspect.Report{Summary: r.Summary}
	for _, f := range r.Findings {
		same.Findings = append(same.Findings, inspect.Finding{Kind: inspect.Kind(f.Kind), Text: f.Text, Details: f.Details})
	}
	return same.String()
}

// Inspect looks at every rank twice, 200 ms apart, and says what it saw. It takes no message and
// asks no policy. It returns early, with an error, if ctx ends.
//
// Any goroutine of the process could act for any rank. So a cycle is called a deadlock only if all
// of the program's, other than the caller, are blocked in the World or on a lock or a WaitGroup.
// Nor is it one if a call in it has a deadline, unless that is ctx's own.
func (w *World) Inspect(ctx context.Context) (Report, error) {
	if w == nil {
		return Report{}, errNilWorld
	}
	limit, _ := ctx.Deadline()
	found, err := inspect.Run(ctx, func(first *inspect.Look) inspect.Look { return w.look(first, limit) })
	if err != nil {
		return Report{}, err
	}
	r := Report{Summary: found.Summary, Findings: []Finding{}}
	for _, f := range found.Findings {
		r.Findings = append(r.Findings, Finding{string(f.Kind), f.Ranks, f.Text, f.Details})
	}
	return r, nil
}

func (w *World) look(first *inspect.Look, limit time.Time) inspect.Look {
	var goroutines *inspect.Goroutines
	if first != nil {
		goroutines = inspect.ReadGoroutines(len(w.ranks))
	}
	look, sleepers := inspect.Look{Views: make([]*inspect.View, len(w.ranks))}, 0
	for rank := range w.ranks {
		look.Views[rank] = (*inside)(w.ranks[rank].ep).View(limit)
		sleepers += look.Views[rank].Sleepers
	}
	for _, v := range look.Views {
		if goroutines != nil {
			own := *goroutines
			own.Sites, own.Shared, own.Blocked = nil, true, own.Blocked-(sleepers-v.Sleepers)
			v.Goroutines = &own
		}
	}
	return look
}
