package match

import "fmt"

// A Policy decides which source a wildcard probe or receive is answered from.
//
// It is a recipe, and no engine changes it, so one value can serve many ranks
// and communicators at once. If it has a String method, errors and
// reports call it by that name. If it has a method Validate() error, packages
// pml, sim and policytest call that first, and refuse a policy whose settings are bad.
type Policy interface {
	// NewScheduler returns the state for one communicator at one rank.
	NewScheduler() Scheduler
}

// A Ranked policy has settings that name ranks, such as weights. Packages pml and
// sim refuse one that names a rank that does not exist, and pml renumbers one
// that a communicator inherits, so that each setting stays with its process.
type Ranked interface {
	Policy
	// ValidateSize returns an error if the settings name a rank of size or more.
	ValidateSize(size int) error
	// Renumber returns the policy for a communicator whose rank i is this one's
	// rank old[i]. Settings for the ranks that old leaves out are dropped.
	Renumber(old []int) Policy
}

// A Scheduler holds what a policy remembers across patterns and across idle
// periods. A pattern is what a wildcard-source operation asks for: one tag, or
// any tag.
//
// The engine calls a scheduler and its choosers one call at a time, perhaps
// under a lock. They must not block, or call back into the engine.
type Scheduler interface {
	// Open returns a chooser for a pattern whose first message has arrived.
	// The tag may be AnyTag. The engine uses the chooser until it has removed
	// its last candidate, and then never again, so it may be recycled.
	Open(tag int) Chooser
}

// A Memoryless scheduler promises that each of its choosers starts afresh,
// affects no other, and goes only by the calls that it gets, never by a clock or
// other changing state; and that calling Choose twice in a row does no more than
// calling it once.
//
// A message that comes to an idle pattern and goes again before any other then
// makes no difference, and the engine does not report it. If another comes, the
// engine opens the chooser and catches it up, so no answer changes. This saves
// about a third of the engine's time while queues are short.
type Memoryless interface {
	Scheduler
	// Memoryless marks the type. It is never called.
	Memoryless()
}

// A Chooser picks among the sources that have a message waiting for one
// pattern.
//
// It is told of every change as it happens, whether or not anyone asks for
// its pattern, and whichever kind of receive caused the change. A message
// belongs to two patterns. Its tag's chooser hears of it first, and then
// AnyTag's, if it is its source's oldest. [Memoryless] has the one exception.
type Chooser interface {
	// Add reports the candidate of a source that had none.
	Add(c Candidate)
	// Replace reports that a candidate was received, and that next, from the
	// same source, has taken its place.
	Replace(taken, next Candidate)
	// Remove reports that a candidate was received, and that its source has
	// no other.
	Remove(taken Candidate)
	// Choose returns the source of one of the candidates; there is at least
	// one. It is called for probes as well as receives, so a choice does not
	// mean that the message is taken. Replace and Remove say that.
	Choose() (source int)
}

// A Candidate is a source's oldest waiting message that fits a pattern.
type Candidate struct {
	Source  int
	Arrival uint64 // rises with each message that is queued, from 1
	Size    int    // in bytes
}

// A ChoiceError reports that a policy chose a source with no candidate. The
// operation that asked had no effect, and no message is lost.
type ChoiceError struct {
	Policy string // the policy's name
	Tag    int    // the pattern; may be AnyTag
	Source int    // what Choose returned
}

func (e *ChoiceError) Error() string {
	pattern := "any tag"
	if e.Tag != AnyTag {
		pattern = fmt.Sprint("tag ", e.Tag)
	}
	return fmt.Sprintf("policy %s chose source %d, which has no message waiting with %s "+
		"(Choose must return a source that was added and not yet removed)", e.Policy, e.Source, pattern)
}

func policyName(p Policy) string {
	if named, ok := p.(fmt.Stringer); ok {
		return named.String()
	}
	return fmt.Sprintf("%T", p)
}
