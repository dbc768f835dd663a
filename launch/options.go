package launch

import "github.com/fairmatch/fairmatch/pml"

// An Option configures [Join].
type Option func(*config)

type config struct {
	pml []pml.Option
}

// WithPML configures this rank's messaging layer: its policy, its limits and
// its trace.
func WithPML(options ...pml.Option) Option {
	return func(c *config) { c.pml = append(c.pml, options...) }
}
