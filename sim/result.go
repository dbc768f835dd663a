package sim

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A Result has the figures of one run. It marshals as JSON.
type Result struct {
	// Policy is what the policy's String method returns, or else its type.
	Policy string `json:"policy"`
	// Elapsed is the length of the run. It is less than the duration if the run
	// was interrupted, or if the workload finished.
	Elapsed     time.Duration `json:"elapsed_ns"`
	Interrupted bool          `json:"interrupted"`

	// Throughput is the requests answered in a second of the run's own time.
	Throughput float64 `json:"throughput"`
	// Senders counts the ranks that made a request, and Jain is Jain's index of
	// Served over them: 1 if all got the same, and 1/Senders if one got all.
	Senders int     `json:"senders"`
	Jain    float64 `json:"jain"`

	// These three are the highest of any rank's match.Figures.
	MaxBypass int `json:"max_bypass"`
	MaxWait   int `json:"max_wait"`
	MaxDepth  int `json:"max_depth"`

	Waits Waits `json:"waits"`

	// Starved has the ranks with a message waiting through the whole second half
	// of the run, at a receiver that picked up none of theirs in that half.
	Starved []int `json:"starved"`
	// Served has the requests of each rank that were answered, by rank.
	Served []int `json:"served"`
	// Intervals follows the highest rank through each whole Config.Interval.
	Intervals []Interval `json:"intervals,omitzero"`

	// MaxCollectWait is the highest of any rank's pml.CommSnapshot.
	MaxCollectWait int `json:"max_collect_wait"`
	// Places has each rank's mean place in the bursts of [KeepUp], from 1, by rank. It is 0
	// for a rank that got no answer.
	Places []float64 `json:"places,omitzero"`

	// Timeline is for charts, and is left out of the JSON.
	Timeline Timeline `json:"-"`

	// Asked says of each rank whether it made a request, which tells a starved sender from
	// a server in Served. It is left out of the JSON too.
	Asked []bool `json:"-"`

	// OfferedLoad is the share of the busiest rank's time that its answers would take, if
	// no request had to wait. Above 1 it cannot keep up. It is 0 where it is not known: in
	// a live run, in [KeepUp] and [Burst], and for a Program of your own.
	OfferedLoad float64 `json:"offered_load,omitzero"`
	// Tail is the distribution of the waits, shortest first.
	Tail []TailPoint `json:"tail,omitzero"`
	// Streams has those of a workload file, in its order.
	Streams []Stream `json:"streams,omitzero"`
}

// An Interval is what the highest rank did in one stretch of a run.
type Interval struct {
	Replies     int `json:"replies"`      // requests of others that it answered
	OwnRequests int `json:"own_requests"` // requests that it started
}

// A Timeline is Result.Served, broken down by time.
type Timeline struct {
	RanksPerRow int
	Step        time.Duration
	// Served[i][j] counts the answers begun in the j-th step, to the ranks from
	// i*RanksPerRow on. The last row and the last step may be short.
	Served [][]int
}

func (t *tally) result(elapsed time.Duration, interrupted bool) Result {
	c := t.config
	t.makeRoom()
	r := Result{
		Policy: fmt.Sprintf("%T", c.Policy), Elapsed: elapsed, Interrupted: interrupted,
		MaxBypass: t.Figures.MaxBypass, MaxWait: t.Figures.MaxWait, MaxDepth: t.Figures.MaxDepth,
		Waits: t.Waits.summary(), Tail: t.Waits.tail(),
		Starved: []int{}, Served: t.Served, Asked: t.Sent, MaxCollectWait: t.CollectWait,
		Timeline: Timeline{RanksPerRow: t.ranksPerRow(), Step: t.step()},
	}
	if name, ok := c.Policy.(fmt.Stringer); ok {
		r.Policy = name.String()
	}

	var ofSenders []int
	for rank, n := range t.Served {
		if t.Sent[rank] {
			ofSenders = append(ofSenders, n)
		}
	}
	total, jain := jainOf(ofSenders)
	r.Senders, r.Jain = len(ofSenders), jain
	if elapsed > 0 {
		r.Throughput = float64(total) * float64(time.Second) / float64(elapsed)
	}
	if offered := c.Workload.offered; offered != nil && !c.Live {
		const digits = 1e9 // so that a load that was asked for comes back as it was typed
		r.OfferedLoad = math.Round(offered(c)*digits) / digits
	}
	for i := range t.streams {
		r.Streams = append(r.Streams, t.streams[i].result())
	}

	for rank, sum := range t.places {
		r.Places = append(r.Places, float64(sum)/float64(max(1, t.Served[rank])))
	}

	for source, since := range t.Stalls {
		if since < elapsed/2 {
			r.Starved = append(r.Starved, source)
		}
	}
	slices.Sort(r.Starved)

	if c.Interval != 0 {
		r.Intervals = make([]Interval, elapsed/c.Interval)
		copy(r.Intervals, t.Intervals)
	}
	steps := min(int(elapsed/t.step())+1, int(ceilDiv(c.Duration, t.step())))
	for row := range slices.Chunk(t.Cells, timelineColumns) {
		r.Timeline.Served = append(r.Timeline.Served, row[:steps])
	}
	return r
}

// jainOf returns the sum of the counts, and Jain's index of them.
func jainOf(counts []int) (total int, index float64) {
	var squares float64
	for _, n := range counts {
		total += n
		squares += float64(float64(n) * float64(n)) // unfused, so that all processors agree
	}
	if total == 0 {
		return 0, 1 // nothing, equally shared
	}
	return total, float64(total) * float64(total) / (float64(len(counts)) * squares)
}
