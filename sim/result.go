package sim

import (
	"fmt"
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
}

// Waits sums up how long requests waited to be picked up: from their arrival in
// virtual time, and from their sending in a live run. One that was never picked
// up counts with its wait at the end. The percentiles are good to 1%.
type Waits struct {
	Median time.Duration `json:"median_ns"`
	P99    time.Duration `json:"p99_ns"`
	Worst  time.Duration `json:"worst_ns"`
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
		Waits:   Waits{t.percentile(50), t.percentile(99), t.WorstWait},
		Starved: []int{}, Served: t.Served, MaxCollectWait: t.CollectWait,
		Timeline: Timeline{RanksPerRow: t.ranksPerRow(), Step: t.step()},
	}
	if name, ok := c.Policy.(fmt.Stringer); ok {
		r.Policy = name.String()
	}

	var sum, squares float64
	for rank, n := range t.Served {
		if t.Sent[rank] {
			r.Senders++
			sum += float64(n)
			squares += float64(float64(n) * float64(n)) // unfused, so that all processors agree
		}
	}
	r.Jain = 1 // nothing, equally shared
	if sum > 0 {
		r.Jain = sum * sum / (float64(r.Senders) * squares)
	}
	if elapsed > 0 {
		r.Throughput = sum * float64(time.Second) / float64(elapsed)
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

func (t *tally) percentile(p float64) time.Duration {
	return min(time.Duration(t.histogram().ValueAtPercentile(p)), t.WorstWait)
}
