package policies

import (
	"fmt"

	"github.com/fairmatch/fairmatch/match"
)

// misconfigured is a policy with bad settings. It chooses no source, rather than
// guess what was meant.
type misconfigured struct {
	name string
	err  error
}

func (p misconfigured) Validate() error               { return fmt.Errorf("policy %s: %w", p.name, p.err) }
func (p misconfigured) String() string                { return fmt.Sprintf("%s (%v)", p.name, p.err) }
func (p misconfigured) NewScheduler() match.Scheduler { return p }
func (p misconfigured) Open(int) match.Chooser        { return p }
func (misconfigured) Add(match.Candidate)             {}
func (misconfigured) Replace(_, _ match.Candidate)    {}
func (misconfigured) Remove(match.Candidate)          {}
func (misconfigured) Choose() int                     { return match.AnySource }
