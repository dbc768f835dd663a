package simreport

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/sim"
)

// pointOf has a run for each worst wait. A negative one is unfinished.
func pointOf(waits ...time.Duration) (p Point) {
	for _, wait := range waits {
		p.Runs = append(p.Runs, Run{Result: sim.Result{Waits: sim.Waits{Worst: wait.Abs(), WorstAtLeast: wait < 0}}})
	}
	return p
}

func TestAnIntervalCoversTheMedianAsOftenAsItSays(t *testing.T) {
	const trials, median = 3000, 1e6
	random := rand.New(rand.NewPCG(1, 2))
	for seeds, want := range map[int]float64{3: 0.75, 6: 0.969, 10: 0.979, 30: 0.957} {
		_, confidence := trimming(seeds)
		assert.InDelta(t, want, confidence, 0.001)
		covered, waits := 0.0, make([]time.Duration, seeds)
		for range trials {
			for i := range waits {
				waits[i] = time.Duration(median * math.Exp(2*random.NormFloat64())) // very skewed
			}
			if e := pointOf(waits...).Estimate(WorstWait); e.Low <= median && median <= e.High {
				covered++
			}
		}
		assert.InDelta(t, confidence, covered/trials, 3.5*math.Sqrt(confidence*(1-confidence)/trials), seeds)
	}
}

func TestAnUnfinishedWaitOpensOnlyWhatItCouldMove(t *testing.T) {
	assert.Equal(t, Estimate{3, 1, 5, false, true}, pointOf(1, 2, 3, 4, -5).Estimate(WorstWait))
	assert.Equal(t, Estimate{3, 1, 5, true, true}, pointOf(-1, 2, 3, 4, 5).Estimate(WorstWait))
	assert.Equal(t, Estimate{5, 2, 8, false, false}, pointOf(1, 2, 3, 4, 5, 6, 7, 8, -9).Estimate(WorstWait))
}

func TestARunThatWasCutShortIsNoSample(t *testing.T) {
	r := Report{Sweep: "seed", Runs: pointOf(10, 1, 20).Runs}
	r.Runs[1].Interrupted = true
	assert.Equal(t, 15.0, r.Points()[0].Estimate(WorstWait).Median)
	r.Runs = pointOf(10, 1).Runs
	r.Runs[1].Interrupted = true
	assert.Equal(t, 10.0, r.Points()[0].Estimate(WorstWait).Median)
	r.Runs = r.Runs[1:]
	assert.Equal(t, 1.0, r.Points()[0].Estimate(WorstWait).Median, "unless it is the only one")
}

func TestAnIntervalIsWrittenUnlessItShowsOneValue(t *testing.T) {
	for e, want := range map[Estimate][2]string{
		{2, 1, 3, false, false}:          {"2ns", "1ns–3ns"},
		{2, 1, 3, true, true}:            {"≥2ns", "1ns–≥3ns"},
		{2, 2, 2, false, true}:           {"2ns", "2ns–≥2ns"},
		{2, 2, 2, true, true}:            {"≥2ns", ""},
		{2001, 2000, 2002, false, false}: {"2µs", ""},
	} {
		median, interval := e.Texts(Wait)
		assert.Equal(t, want, [2]string{median, interval})
	}
}

func TestTheNoteOnSeedsSpeaksForThePointWithTheLeastConfidence(t *testing.T) {
	const short = " It takes 6 seeds to reach 95%."
	for seeds, want := range map[[2]int]string{
		{1, 1}: "One seed gives no interval.",
		{2, 2}: "Each figure is the median of 2 seeds, with its 50% confidence interval where they differ." + short,
		{6, 5}: "Each figure is the median of 5 to 6 seeds, with its 93% confidence interval where they differ." + short,
		{6, 6}: "Each figure is the median of 6 seeds, with its 96% confidence interval where they differ.",
		{9, 8}: "Each figure is the median of 8 to 9 seeds, with its 96% confidence interval where they differ.",
	} {
		r := Report{Sweep: "seed", Runs: slices.Concat(slices.Repeat([]Run{judged("a", "fair")}, seeds[0]), slices.Repeat([]Run{judged("b", "fair")}, seeds[1]))}
		assert.Equal(t, want, r.SeedNote())
	}
}
