// Package traits is what this module's transports tell pml beyond pml.Transport.
// A transport embeds [Traits] under an alias in lower case, and so exports nothing.
package traits

import "time"

// Traits are fixed when a transport is made. The zero value is that of anyone else's.
type Traits struct {
	peerTimeout time.Duration
	unpolled    bool
	run         string
}

// New returns the traits of a transport. It is unpolled if it has a Poll that does nothing.
func New(peerTimeout time.Duration, unpolled bool) Traits {
	return Traits{peerTimeout: peerTimeout, unpolled: unpolled}
}

// WithRun returns t with a random name for this run of the job, which all ranks share and which is no secret.
func WithRun(t Traits, run string) Traits {
	t.run = run
	return t
}

// Run returns the name that was given to [WithRun].
func Run(transport any) string { return Of(transport).run }

// Of returns the traits that a transport embeds.
func Of(transport any) Traits {
	if t, ok := transport.(interface{ traits() Traits }); ok {
		return t.traits()
	}
	return Traits{}
}

func (t *Traits) traits() Traits { return *t }

// PeerTimeout returns how long a transport lets a peer be silent, or 0 if it does not say.
func PeerTimeout(transport any) time.Duration { return Of(transport).peerTimeout }

// Unpolled reports whether a transport says that to poll it is in vain.
func Unpolled(transport any) bool { return Of(transport).unpolled }
