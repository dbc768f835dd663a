package jobaudit

import (
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
)

// MaxListed is the most starvations, and the most unasked messages, that a
// [Report] lists. A job may have one for every pair of ranks.
const MaxListed = 10_000

// A Report is the judgement of one job. Its JSON is the command's. Ranks are the
// world's, unless a field says otherwise.
type Report struct {
	// Operations counts an arrival for each message, and a receive for each that
	// was received. The files do not count probes.
	Operations int   `json:"operations"`
	Illegal    int   `json:"illegal"` // in the traces
	MaxBypass  int   `json:"max_bypass"`
	MaxWait    int   `json:"max_wait"`
	Starved    []int `json:"starved"` // senders, sorted
	Served     []int `json:"served"`  // by sender, over all receivers

	Size    int     `json:"size"`
	Policy  string  `json:"policy"`
	Library string  `json:"library"`
	Program string  `json:"program"` // of the lowest rank
	Seconds float64 `json:"seconds"` // of the rank that ran longest
	// LowerBounds is set if the library made the choices, so that some went unseen.
	LowerBounds bool `json:"lower_bounds"`

	Starvations      []Starvation `json:"starvations"` // worst first
	StarvationsTotal int          `json:"starvations_total"`
	Unasked          []Unasked    `json:"unasked"` // longest first
	UnaskedTotal     int          `json:"unasked_total"`
	WorstBypass      *Bypass      `json:"worst_bypass"` // nil if MaxBypass is 0
	WorstWait        *Wait        `json:"worst_wait"`   // nil if MaxWait is 0
	Sources          []Source     `json:"sources"`      // those that sent, by rank
	Receivers        []Receiver   `json:"receivers"`    // one for each file, by rank
	Findings         []Finding    `json:"illegal_answers"`

	Missing  []int    `json:"missing"` // ranks with no file that can be read
	Spawned  []string `json:"spawned"` // subfolders, which are not judged
	Warnings []string `json:"warnings"`
	Advice   []string `json:"advice"`

	Limit    audit.Limit `json:"-"`
	Received int         `json:"-"` // from other jobs too

	groups      []group // the worst few
	groupsTotal int
}

// A Path is the way that messages take from one sender to one receiver.
type Path struct {
	Receiver   int    `json:"receiver"`
	Comm       int    `json:"comm"` // its number at the receiver
	CommName   string `json:"comm_name"`
	Source     int    `json:"source"`      // -1 if it belongs to another job
	CommSource int    `json:"comm_source"` // its rank in the communicator

	running bool // the receiver's file is not its last
}

// A Bypass is the message of a path that was passed over most often.
type Bypass struct {
	Path
	Tag      int     `json:"tag"`
	Pattern  int     `json:"pattern"` // the tag that was asked for, or -1 for any
	Waitany  bool    `json:"waitany"` // its completed request was passed over
	Count    int     `json:"count"`
	Seconds  float64 `json:"seconds"`
	Received bool    `json:"received"`
}

// A Starvation is a bypass that is over its communicator's limit.
type Starvation struct {
	Bypass
	Limit int `json:"limit"`
}

// A group has the starvations of one communicator at one receiver, worst first.
type group []Starvation

// Unasked is a path's oldest waiting message, where nothing has asked for it.
type Unasked struct {
	Path
	Tag     int     `json:"tag"`
	Seconds float64 `json:"seconds"`
	Waiting int     `json:"waiting"` // the path's messages, with this one
}

// A Wait counts the messages received while one of the path's was its oldest.
type Wait struct {
	Path
	Count int `json:"count"`

	neverPassedOver bool
}

// A Source has the figures of one sender, over all receivers.
type Source struct {
	Source    int  `json:"source"`
	Served    int  `json:"served"`
	Waiting   int  `json:"waiting"`
	MaxBypass int  `json:"max_bypass"`
	MaxWait   int  `json:"max_wait"`
	Starved   bool `json:"starved"`
}

// A Receiver has the figures of one rank's file.
type Receiver struct {
	Rank      int            `json:"rank"`
	Host      string         `json:"host"`
	State     rankfile.State `json:"state"`
	MaxBypass int            `json:"max_bypass"`
	Starves   bool           `json:"starves"`
	Traced    bool           `json:"traced"` // its trace was audited
}

// A Finding explains an illegal answer in a rank's trace.
type Finding struct {
	Receiver int `json:"receiver"`
	audit.Finding
}
