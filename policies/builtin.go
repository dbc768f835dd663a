package policies

import "github.com/fairmatch/fairmatch/match"

// A builtin is a named policy that takes no settings.
type builtin struct {
	name         string
	newScheduler func() match.Scheduler
}

func (b builtin) String() string                { return b.name }
func (b builtin) NewScheduler() match.Scheduler { return b.newScheduler() }
