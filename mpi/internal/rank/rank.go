// Package rank is the Go side of one rank of an MPI program: an engine for each
// communicator, and the figures and trace that the rank keeps. It knows nothing
// of MPI's handles or of cgo.
package rank

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/match"
)

// A Rank is one process of an MPI job.
type Rank struct {
	policy    match.Policy // nil under native
	worldSize int
	recorder  *recorder // nil if no figures are kept

	// mu guards the recorder, and all that it reads. Without a recorder the
	// communicators share nothing, and it is not used.
	mu sync.Mutex
}

// New checks the settings. Own is the policy that was built in, if any. Warnings
// go to log.
func New(s mpienv.Settings, own match.Policy, log io.Writer) (*Rank, error) {
	policy, err := s.Check()
	if err != nil {
		return nil, err
	}
	if mpienv.IsFile(s.Policy) {
		if err := checkOwn(own); err != nil {
			return nil, fmt.Errorf("the policy in %s: %w", s.Policy, err)
		}
		policy, s.Policy = own, nameOf(own, s.Policy)
	}
	r := &Rank{policy: policy}
	if s.Out != "" || policy == nil {
		r.recorder = newRecorder(s, &r.mu, log)
	}
	return r, nil
}

func checkOwn(policy match.Policy) error {
	if policy == nil {
		return errors.New("there is none: call mpi.Use from an init function, since main does not run")
	}
	if checked, ok := policy.(interface{ Validate() error }); ok {
		return checked.Validate()
	}
	return nil
}

// nameOf is what reports call a user's policy.
func nameOf(policy match.Policy, file string) string {
	if named, ok := policy.(fmt.Stringer); ok && named.String() != rankfile.Native {
		return named.String()
	}
	return filepath.Base(file)
}

// Observes reports whether every choice is left to the MPI library.
func (r *Rank) Observes() bool { return r.policy == nil }

// Records reports whether figures are kept, so that every receive must be reported.
func (r *Rank) Records() bool { return r.recorder != nil }

// Memoryless reports whether a message that comes and goes alone may be left unreported.
func (r *Rank) Memoryless() (memoryless bool) {
	if r.policy != nil {
		_, memoryless = r.policy.NewScheduler().(match.Memoryless)
	}
	return memoryless
}

// NeedsWorldRanks reports whether a [Group] must have them.
func (r *Rank) NeedsWorldRanks() bool {
	_, ranked := r.policy.(match.Ranked)
	return ranked || r.Records()
}

// Begin starts to keep the figures. Job has what only MPI knows of the rank. Spawn
// names its job, if MPI_Comm_spawn started that.
func (r *Rank) Begin(job rankfile.File, spawn string) error {
	r.worldSize = job.Size
	if ranked, ok := r.policy.(match.Ranked); ok {
		if err := ranked.ValidateSize(job.Size); err != nil {
			return err
		}
	}
	if r.recorder == nil {
		return nil
	}
	return r.recorder.begin(job, spawn)
}

// End writes the figures, and says how the rank ended. A program that uses
// sessions may go on, and end again.
func (r *Rank) End(state rankfile.State) {
	if r.recorder != nil {
		r.recorder.end(state)
	}
}

// Lock must be held round each call of a [Comm].
func (r *Rank) Lock() {
	if r.recorder != nil {
		r.mu.Lock()
	}
}

// Unlock undoes Lock.
func (r *Rank) Unlock() {
	if r.recorder != nil {
		r.recorder.changed = true
		r.mu.Unlock()
	}
}

// A Group is the ranks that can send on a communicator.
type Group struct {
	Name  string // the communicator's
	Size  int
	World bool
	// WorldRanks has -1 for a process of another job. If it is nil, the ranks are the world's.
	WorldRanks []int
}

// policyFor returns the policy as it applies to g's ranks.
func (r *Rank) policyFor(g Group) match.Policy {
	ranked, ok := r.policy.(match.Ranked)
	if !ok || g.WorldRanks == nil {
		return r.policy
	}
	old := slices.Clone(g.WorldRanks)
	for i := range old {
		if old[i] < 0 {
			old[i] = r.worldSize + i // which no setting names
		}
	}
	return ranked.Renumber(old)
}

// Open returns the state of a communicator.
func (r *Rank) Open(g Group) *Comm {
	c := &Comm{policy: r.policyFor(g)}
	if c.policy != nil {
		c.unexpected = match.New[held, struct{}](c.policy)
	}
	r.Lock()
	defer r.Unlock()
	if r.recorder != nil {
		c.figures, c.trace = r.recorder.open(g), r.recorder.trace
	}
	return c
}

// Close says that the program has freed a communicator.
func (r *Rank) Close(c *Comm) {
	r.Lock()
	defer r.Unlock()
	if r.recorder != nil {
		r.recorder.close(c.figures)
	}
}
