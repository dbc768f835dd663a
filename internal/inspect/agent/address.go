// Package agent lets a job's owner look at its ranks from outside.
//
// Each rank has an [Agent], which answers on a Unix socket that only its own user can use. The
// ranks of other hosts are asked through one of those, over the job's own transport. So no
// port is opened, and whoever asks needs neither the job's secret nor a route to the other hosts.
package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
)

// JobID names a job by something that all its ranks know, and other jobs do not have. Other
// users of the host can see the result and try guesses against it, so that must not be a secret.
func JobID(shared string) string {
	sum := sha256.Sum256([]byte("fairmatch inspect " + shared))
	return fmt.Sprintf("%x", sum[:4])
}

// An address is the name of an agent's socket. It says enough to find a rank that does not answer.
type address struct {
	job             string
	rank, size, pid int
	program         string
}

const addressFormat = "%8s-%d-%d-%d-%s"

var oddCharacters = regexp.MustCompile(`[^\w.-]`)

func shortName(program string) string {
	name := oddCharacters.ReplaceAllString(program, "_")
	return cmp.Or(name[:min(len(name), 24)], "_")
}

func (a address) String() string {
	return fmt.Sprintf(addressFormat, a.job, a.rank, a.size, a.pid, a.program)
}

func parseAddress(name string) (a address, ok bool) {
	_, err := fmt.Sscanf(name, addressFormat, &a.job, &a.rank, &a.size, &a.pid, &a.program)
	return a, err == nil && !oddCharacters.MatchString(name) && a.String() == name && a.rank >= 0 && a.rank < a.size && a.size <= jobenv.MaxSize
}

// A Job is a job of this user's that has ranks on this host.
type Job struct {
	ID, Program string
	Size        int
	local       map[int]address // by rank
}

// Jobs finds them, and asks them nothing.
func Jobs() ([]Job, error) {
	names, err := listSockets()
	if err != nil {
		return nil, fmt.Errorf("look for jobs: %w", err)
	}
	jobs := map[string]Job{}
	for _, name := range names {
		a, ok := parseAddress(name)
		if !ok {
			continue
		}
		key := fmt.Sprint(a.job, " ", a.size)
		if _, known := jobs[key]; !known {
			jobs[key] = Job{a.job, a.program, a.size, map[int]address{}}
		}
		jobs[key].local[a.rank] = a
	}
	return slices.SortedFunc(maps.Values(jobs), func(a, b Job) int { return strings.Compare(a.ID, b.ID) }), nil
}

// Is reports whether a user could mean j by name: its ID, its program, or the process of one of its ranks.
func (j Job) Is(name string) bool {
	for _, a := range j.local {
		if name == fmt.Sprint(a.pid) || shortName(name) == a.program {
			return true
		}
	}
	return name == j.ID
}

func (j Job) String() string {
	first := j.local[slices.Min(slices.Collect(maps.Keys(j.local)))]
	return fmt.Sprintf("%s  %s, %d ranks, %d on this host; rank %d is pid %d", j.ID, j.Program, j.Size, len(j.local), first.rank, first.pid)
}
