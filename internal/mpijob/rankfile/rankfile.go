// Package rankfile is the format in which one rank of an MPI program keeps its
// figures, under "fairmatch mpi --out". Every later release reads each version
// of it, so a field may be added but never changed.
//
// A file has a record for each source on a bounded number of communicators, and
// nothing for each message, so it does not grow with the run.
package rankfile

import (
	"fmt"
	"time"
)

// What a file says that it is.
const (
	Format  = "fairmatch-rank"
	Version = 1
)

// Native is the policy that leaves every choice to the MPI library.
const Native = "native"

// Name is that of a rank's file in the job's folder.
func Name(rank int) string { return fmt.Sprintf("rank-%d.json", rank) }

// TraceName is that of a rank's trace, which lies beside its file.
func TraceName(rank int) string { return fmt.Sprintf("rank-%d.trace.jsonl", rank) }

// A File has what one receiving rank saw. Under the policy [Native], its counts
// of being passed over and its times are lower bounds, and MaxWait, Waiting and
// Oldest cover only the messages that a probe happened to find.
type File struct {
	Format  string `json:"format"`
	Version int    `json:"version"`

	Rank    int    `json:"rank"` // in the world
	Size    int    `json:"size"` // of the world
	Policy  string `json:"policy"`
	Library string `json:"library"` // the MPI library's name and version
	Program string `json:"program"`
	Host    string `json:"host"`

	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"` // from then until the file was written
	State   State     `json:"state"`
	Traced  bool      `json:"traced"`

	// Comms has those on which the rank received or was waited for. Of the ones
	// that the program has freed, only the least fair are kept; OmittedComms
	// counts the others, and OmittedServed has their messages, by world rank.
	Comms         []Comm      `json:"comms"`
	OmittedComms  int         `json:"omitted_comms,omitzero"`
	OmittedServed map[int]int `json:"omitted_served,omitempty"`
}

// A State says how far a rank had come when its file was last written.
type State string

// The states of a rank.
const (
	Running   State = "running"   // it still runs, or was killed
	Finalized State = "finalized" // it called MPI_Finalize
	Aborted   State = "aborted"   // it called MPI_Abort
	Exited    State = "exited"    // it exited without either
)

// A Comm has the figures of one communicator.
type Comm struct {
	Number  int      `json:"number"` // at this rank, as in its trace; the world is 0
	Name    string   `json:"name"`   // from MPI_Comm_get_name; may be empty
	Size    int      `json:"size"`   // of the group that sends
	Sources []Source `json:"sources"`
}

// A Source has the figures of one sender on one communicator. Messages that
// still wait count too.
type Source struct {
	Source    int `json:"source"`     // its rank in the communicator
	WorldRank int `json:"world_rank"` // -1 if it belongs to another job
	Served    int `json:"served"`     // messages received
	// MaxWait is the most messages received on the communicator while one of its
	// own waited as its oldest.
	MaxWait int `json:"max_wait"`
	// Worst is the message that was passed over most often, if any was.
	Worst *Bypass `json:"worst,omitempty"`
	// Waiting counts its messages that are known to wait, and Oldest is the first.
	Waiting int     `json:"waiting"`
	Oldest  *Oldest `json:"oldest,omitempty"`
}

// AnyTag is the wildcard in Bypass.Pattern.
const AnyTag = -1

// A Bypass is what one message went through as its source's oldest for a pattern.
type Bypass struct {
	Count   int `json:"count"`   // times passed over
	Tag     int `json:"tag"`     // the message's
	Pattern int `json:"pattern"` // the tag that was asked for, or AnyTag
	// Waitany is set if its receive had completed, and MPI_Waitany or MPI_Testany
	// returned other sources' instead. Pattern is then AnyTag.
	Waitany bool    `json:"waitany,omitzero"`
	Seconds float64 `json:"seconds"`
	Waiting bool    `json:"waiting"` // it had not been received when the file was written
}

// Oldest describes a source's oldest waiting message.
type Oldest struct {
	Tag     int     `json:"tag"`
	Seconds float64 `json:"seconds"`
	// PassedOver is 0 if nothing has asked for the message.
	PassedOver int `json:"passed_over"`
}
