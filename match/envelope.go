package match

import (
	"fmt"
	"math"
)

// Wildcards, for probes and receives.
const (
	AnySource = -1
	AnyTag    = -1
)

// MaxTag is the highest tag, and also the highest source. Both start at 0.
const MaxTag = math.MaxInt32

// An Envelope is all that the engine knows about a message.
type Envelope struct {
	Source int
	Tag    int
	Size   int // in bytes; only policies look at it
}

func (env Envelope) valid() bool {
	return uint(env.Source|env.Tag) <= MaxTag && env.Size >= 0
}

func (env Envelope) invalid() error {
	switch {
	case uint(env.Source) > MaxTag:
		return fmt.Errorf("bad source %d: a message's source is 0 to %d", env.Source, MaxTag)
	case uint(env.Tag) > MaxTag:
		return fmt.Errorf("bad tag %d: a message's tag is 0 to %d", env.Tag, MaxTag)
	default:
		return fmt.Errorf("bad size %d: a message's size is 0 or more", env.Size)
	}
}

// askable reports whether a probe or receive may ask for this source or tag.
func askable(sourceOrTag int) bool { return uint(sourceOrTag+1) <= MaxTag+1 }

func notAskable(source, tag int) error {
	if !askable(source) {
		return fmt.Errorf("bad source %d: want 0 to %d, or AnySource", source, MaxTag)
	}
	return fmt.Errorf("bad tag %d: want 0 to %d, or AnyTag", tag, MaxTag)
}
