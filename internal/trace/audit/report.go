package audit

// MaxListed is the most findings that a [Report] explains.
const MaxListed = 1000

// A Report is the judgement of one trace. Its JSON is the command's.
//
// A source is a rank number. Starvation is judged on each communicator, and the
// other figures of all communicators are put together. Messages that still wait
// at the end count too.
type Report struct {
	Operations int `json:"operations"`
	Illegal    int `json:"illegal"`
	MaxBypass  int `json:"max_bypass"`
	MaxWait    int `json:"max_wait"`
	// Starved has the sources of Starvations, sorted.
	Starved []int `json:"starved"`
	Served  []int `json:"served"` // by rank, up to the highest that sent

	Starvations []Starvation `json:"starvations"` // worst first
	Unasked     []Unasked    `json:"unasked"`     // longest first

	WorstWait   *Delay    `json:"worst_wait"`   // nil if MaxWait is 0
	WorstBypass *Delay    `json:"worst_bypass"` // nil if MaxBypass is 0
	Sources     []Source  `json:"sources"`      // those that sent, by rank
	Findings    []Finding `json:"illegal_answers"`

	// These are zero unless the trace says when the program collects its messages.
	MaxCollectWait   int          `json:"max_collect_wait,omitzero"`
	WorstCollectWait *CollectWait `json:"worst_collect_wait,omitzero"`

	// CutOff is for the caller to set, if the trace stops part-way through a line.
	CutOff bool `json:"cut_off"`

	Limit Limit `json:"-"`
	// Receipts has every message that was received, in order.
	Receipts []Receipt `json:"-"`
}

// A Source has the figures of one source's messages.
type Source struct {
	Source     int  `json:"source"`
	Served     int  `json:"served"`
	Waiting    int  `json:"waiting"`     // at the end
	PassedOver int  `json:"passed_over"` // in all, over its messages and their patterns
	MaxBypass  int  `json:"max_bypass"`
	MaxWait    int  `json:"max_wait"`
	Starved    bool `json:"starved"`

	Uncollected    int `json:"uncollected,omitzero"` // at the end
	MaxCollectWait int `json:"max_collect_wait,omitzero"`
}

// LongestWait is the longer of its waits for a match and to be collected.
func (s Source) LongestWait() int { return max(s.MaxWait, s.MaxCollectWait) }

// A Delay is a stretch of the trace in which a message was its source's oldest:
// of all tags for a wait, and for one pattern for a bypass.
type Delay struct {
	Message int64 `json:"message"` // its id
	Comm    int   `json:"comm"`
	Source  int   `json:"source"`
	Tag     int   `json:"tag"`
	// Pattern is the tag among whose messages it was the oldest, or trace.Any.
	Pattern int `json:"-"`
	// Count is the messages received meanwhile, or the times passed over.
	Count   int `json:"count"`
	Line    int `json:"line"`              // on which it became the oldest
	EndLine int `json:"end_line,omitzero"` // on which it was received; 0 if never
}

// A Starvation is a source's worst bypass on one communicator, where that is over
// the limit.
type Starvation struct {
	Delay
	Limit int `json:"limit"`
}

// Unasked is a message that waited because no probe or receive fitted it: to the
// end of the trace, or for long. A source has at most one on each communicator.
type Unasked struct {
	Message   int64 `json:"message"` // its id
	Comm      int   `json:"comm"`
	Source    int   `json:"source"`
	Tag       int   `json:"tag"`
	Count     int   `json:"count"`               // of the messages received meanwhile
	Line      int   `json:"line"`                // from which nothing asked for it
	AskedLine int   `json:"asked_line,omitzero"` // on which something did; 0 if never
	// Waiting counts the source's messages that are left so at the end, with this one.
	Waiting int `json:"waiting"`
}

// A Receipt is one message being received. Its fields are narrow because there
// may be millions.
type Receipt struct{ Line, Source int32 }

// A Finding explains an illegal answer.
type Finding struct {
	Line        int    `json:"line"`
	Kind        Kind   `json:"kind"`
	Explanation string `json:"explanation"`
	// Repeats counts the later illegal answers of this kind that left out the
	// same message or receive. One lost message would otherwise bury the rest.
	Repeats int `json:"repeats"`
}

// A Kind is a way for an answer to be illegal.
type Kind string

// The kinds of illegal answer. docs/traces.md says what each means.
const (
	Overtaking    Kind = "overtaking"
	MissedMessage Kind = "missed-message"
	MissedReceive Kind = "missed-receive"
	WrongReceive  Kind = "wrong-receive"
	Mismatch      Kind = "mismatch"
	NotWaiting    Kind = "not-waiting"
	NotPosted     Kind = "not-posted"
	WrongCancel   Kind = "wrong-cancel"
)
