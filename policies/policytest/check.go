package policytest

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/fairmatch/fairmatch/match"
)

// An Option changes how [Check] and [Verify] search.
type Option func(*settings)

type settings struct {
	seed      uint64
	programs  int
	ranks     int
	tracePath string
}

// Seed picks the programs. The same seed gives the same result, unless the
// policy is itself random. The default is 1.
func Seed(seed uint64) Option { return func(s *settings) { s.seed = seed } }

// Programs sets how many programs to try. The default is 3,000.
func Programs(n int) Option { return func(s *settings) { s.programs = n } }

// Ranks keeps the sources to ranks 0 to n-1, for a policy that is made for a
// job of a known size. The default is 1,024. Most programs use the lowest few.
func Ranks(n int) Option { return func(s *settings) { s.ranks = n } }

// SaveTrace writes a failure to the file at path, as a trace with its loops
// unrolled. If the policy panicked or chose wrongly, the last line is the
// operation that had no answer. Nothing is written if the policy passes.
func SaveTrace(path string) Option { return func(s *settings) { s.tracePath = path } }

// Check fails the test if [Verify] returns an error.
func Check(t testing.TB, policy match.Policy, promises Promises, options ...Option) {
	t.Helper()
	if err := Verify(policy, promises, options...); err != nil {
		t.Error(err)
	}
}

// Verify looks for a program in which policy is unsafe or breaks one of its
// promises. The error tells the shortest such program that it could make, with
// the seed; or else it names a bad argument.
//
// It calls the policy from this goroutine alone, and keeps no state, so
// parallel tests may use it.
func Verify(policy match.Policy, promises Promises, options ...Option) error {
	s := settings{seed: 1, programs: 3000, ranks: 1024}
	for _, option := range options {
		option(&s)
	}
	if err := errors.Join(validatePolicy(policy), s.validate(), promises.validate(s.ranks)); err != nil {
		return fmt.Errorf("policytest: %w", err)
	}
	failed := search(trial{policy: policy, promises: promises}, s)
	if failed == nil {
		if promises.Shares != nil {
			// This waits until now, so that a run has caught any panic in the shares.
			return promises.Shares.refutable(s.ranks)
		}
		return nil
	}
	story := failed.story(s.seed)
	if s.tracePath == "" {
		return errors.New(story)
	}
	if err := os.WriteFile(s.tracePath, failed.trace(), 0o666); err != nil {
		return fmt.Errorf("%s\nThe trace was not saved: %w", story, err)
	}
	return fmt.Errorf("%s\nThe trace is in %s", story, s.tracePath)
}

func validatePolicy(policy match.Policy) error {
	if policy == nil {
		return errors.New("the policy is nil")
	}
	if p, ok := policy.(interface{ Validate() error }); ok {
		return p.Validate()
	}
	return nil
}

func (s settings) validate() error {
	switch {
	case s.programs < 1:
		return fmt.Errorf("bad Programs(%d): want 1 or more", s.programs)
	case s.ranks < 2 || s.ranks-1 > match.MaxTag:
		return fmt.Errorf("bad Ranks(%d): want 2 to %d", s.ranks, int64(match.MaxTag)+1)
	}
	return nil
}
