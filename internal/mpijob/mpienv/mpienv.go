// Package mpienv has the settings that "fairmatch mpi" passes to libfairmatch.so,
// and the checks that both make of them.
package mpienv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/text/suggest"
	"github.com/fairmatch/fairmatch/match"
)

// The environment variables, which docs/mpi.md describes.
const (
	Policy    = "FAIRMATCH_POLICY"
	Out       = "FAIRMATCH_OUT"
	Trace     = "FAIRMATCH_TRACE"
	ReadAhead = "FAIRMATCH_READ_AHEAD"
)

// DefaultPolicy applies when none is named.
const DefaultPolicy = "round-robin"

// Settings say what to do with a program.
type Settings struct {
	Policy string // a name, or the path of an engine that has a user's own
	Out    string
	Trace  bool
}

// Names returns the names that Settings.Policy may have.
func Names() []string { return append(policyname.Names(), rankfile.Native) }

// Allowed says what Settings.Policy may be, for help texts and errors.
func Allowed() string {
	return strings.Join(Names(), ", ") + "; or the path of a .so file that has your own"
}

// IsFile reports whether a policy is given as a path. The C library has the same rule.
func IsFile(policy string) bool {
	return strings.Contains(policy, "/") || strings.HasSuffix(policy, ".so")
}

// Check refuses settings that cannot work. It makes the folder, and leaves its
// path absolute, since the program may change directory. It returns the policy,
// which is nil if it is native or in a file.
func (s *Settings) Check() (match.Policy, error) {
	policy, err := s.checkPolicy()
	switch {
	case err != nil:
		return nil, err
	case s.Trace && s.Policy == rankfile.Native:
		return nil, errors.New("policy native cannot give a trace, since it does not see messages arrive: leave out --trace or " + Trace)
	case s.Trace && s.Out == "":
		return nil, errors.New("a trace needs a folder: add --out FOLDER, or set " + Out)
	case s.Out == "":
		return policy, nil
	}
	if err := s.makeFolder(); err != nil {
		return nil, fmt.Errorf("cannot keep figures in the folder %q: %w", s.Out, err)
	}
	return policy, nil
}

func (s *Settings) checkPolicy() (match.Policy, error) {
	if IsFile(s.Policy) {
		return nil, nil
	}
	name := strings.ToLower(strings.TrimSpace(s.Policy))
	if name == rankfile.Native {
		s.Policy = name
		return nil, nil
	}
	named, err := policyname.Parse(name)
	if err != nil || len(named) != 1 {
		return nil, suggest.Unknown("policy", s.Policy, Names(), "one of "+Allowed())
	}
	s.Policy = named[0].Name
	return named[0].Policy, nil
}

func (s *Settings) makeFolder() (err error) {
	if s.Out, err = filepath.Abs(s.Out); err != nil {
		return err
	}
	if err := os.MkdirAll(s.Out, 0o777); err != nil {
		return err
	}
	trial, err := os.CreateTemp(s.Out, ".trial")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}
