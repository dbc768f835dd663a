package htmlreport

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"

	"github.com/fairmatch/fairmatch/internal/report/simreport"
)

// sweepOf has a run of each policy for each word of values.
func sweepOf(axes, values string, policies ...string) simreport.Report {
	r := simreport.Report{Sweep: axes}
	for value := range strings.FieldsSeq(values) {
		for _, policy := range policies {
			run := runOf(policy)
			run.Value = value
			r.Runs = append(r.Runs, run)
		}
	}
	return r
}

func TestThePageOfASweep(t *testing.T) {
	r := sweepOf("think,seed", "1ms,1 1ms,2 0,1 0,2", "mine")
	for i := range r.Runs {
		run := &r.Runs[i]
		run.OfferedLoad, run.Throughput, run.Jain = float64(1+i/2), float64(1000*(1+i)), []float64{1, 0.9, 0.7, 0.8}[i]
		run.Waits.Worst, run.Waits.WorstAtLeast = time.Duration(4000<<(2*i)), i == 3
		*run = withStreams(*run, "a", "b")
	}
	assertPage(t, "sweep.txt", simPage(r))
}

func TestASweepHasASectionForEachValueOfTheOtherAxes(t *testing.T) {
	twelve := "1,a 1,b 1,c 1,d 1,e 1,f 1,g 1,h 1,i 1,j 1,k 1,l"
	for _, tc := range []struct {
		axes, values string
		sections     int
		last, note   string
		strokes      int // a mark for each value, and a line if they are quantities
	}{
		{"n", "1 2", 1, "As --n varies", "", 3},
		{"n", "1 2 64", 1, "As --n varies", "", 4},
		{"n", "1", 1, "As --n varies", "", 1},
		{"seed", "1 2", 1, "As --seed varies", "", 2},
		{"mode,call", "a,x b,x", 1, "As --mode varies, with call x", "", 2},
		{"mode,n,m", "a,1,5 a,2,5 b,1,5 b,2,5", 2, "As --n varies, with mode b, m 5", "", 3},
		{"n,mode", "1,a 2,a 1,b", 2, "As --n varies, with mode b", "", 1},
		{"n,mode", twelve, 12, "As --n varies, with mode l", "", 1},
		{"n,mode", twelve + " 1,m", 12, "As --n varies, with mode l", " Only the first 12 of 13 combinations are drawn; the table has them all.", 1},
	} {
		sections := sweepSections(sweepOf(tc.axes, tc.values, "round-robin"))
		require.Len(t, sections, tc.sections, tc.values)
		last := sections[tc.sections-1]
		assert.Equal(t, []string{tc.last, tc.note}, []string{last.Title, last.Note}, tc.values)
		assert.Equal(t, tc.strokes, sketchOf(last.Panels[0].Chart).strokes[blue], tc.values)
	}
}

func TestTheKeyExplainsAnArrowOnceAndOnlyIfThereIsOne(t *testing.T) {
	r := sweepOf("n", "1", "round-robin", "lowest-rank")
	key := []keyEntry{{blue, "○", "round-robin"}, {red, "□", "lowest-rank"}}
	r.Runs[1].Waits.P99AtLeast = true
	assert.Equal(t, append(key, atLeastKey), sweepSections(r)[0].Key)
	r.Runs[1].Waits = r.Runs[0].Waits
	assert.Equal(t, key, sweepSections(r)[0].Key)
}

func TestTheDetailsAreOfTheSettingsThatWereLeastFairOverAllPolicies(t *testing.T) {
	r := sweepOf("n", "1 2 3", "a", "b")
	for i, jain := range []float64{0.5, 1, 0.7, 0.7, 1, 0.6} {
		r.Runs[i].Jain = jain
	}
	assert.Equal(t, r.Runs[2:4], worstOfSweep(r))
	r.Runs = r.Runs[:5] // as after an interruption
	assert.Equal(t, r.Runs[2:4], worstOfSweep(r))
}

func TestASweptAxisIsLogarithmicOnlyIfThatSpreadsItsValues(t *testing.T) {
	for values, want := range map[string]string{
		"b a":         " from -0.5 to 1.5: b@0 a@1; the last at 1",
		"1 2 a":       " from -0.5 to 2.5: 1@0 2@1 a@2; the last at 2",
		"5":           " from -0.5 to 0.5: 5@0; the last at 0",
		"2us 0":       " from 0 to 2000: 0s@0 500ns@500 1µs@1000 1.5µs@1500 2µs@2000; the last at 0",
		"0 1 16":      " from 0 to 16: 0 5 10 15; the last at 16",
		"1 2 15.9":    " from 1 to 15.9: 5 10 15; the last at 15.9",
		"1 5 19":      " from 1 to 19: 5 10 15; the last at 19",
		"1 4.9 19":    " (log scale) from 0 to 1.279: 1@0 4.9@0.6902 19@1.279; the last at 1.279",
		"8 0.5 1 7.9": " (log scale) from -0.301 to 0.9031: 0.5@-0.301 1@0 7.9@0.8976 @0.9031; the last at 0.8976",
	} {
		var axis plot.Axis
		s := sweepPlot{points: sweepOf("n", values, "a", "b").Points()}
		place, _ := s.across(&axis)
		assert.Equal(t, want, fmt.Sprintf("%s; the last at %.4g", scaleOf(axis), place(s.points[len(s.points)-1])))
	}
}

func TestAFiguresAxisIsLogarithmicOnlyOverAFactorOf30(t *testing.T) {
	for _, tc := range []struct {
		of     simreport.Figure
		values []float64
		want   string
	}{
		{simreport.Throughput, []float64{0}, " from 0 to 1: 0 1; the first at 0"},
		{simreport.Throughput, []float64{2, 60, 0}, " from 0 to 60: 0 20 40 60; the first at 2"},
		{simreport.Throughput, []float64{2, 61}, " (log scale) from 0 to 2: 1@0 10@1 100@2; the first at 0.301"},
		{simreport.Throughput, []float64{0, 1, 31}, " (log scale) from -1 to 2: 1@0 10@1 100@2 0@-1; the first at -1"},
		{simreport.Starved, []float64{1, 31}, " from 0 to 31: 0 10 20 30; the first at 1"},
		{simreport.Jain, []float64{0.01, 0.9}, " from 0 to 1: 0 0.2 0.4 0.6 0.8 1; the first at 0.01"},
		{simreport.OfferedLoad, []float64{0.5, 1.5}, " from 0 to 1.5: 0 0.5 1 1.5; the first at 0.5"},
	} {
		var s sweepPlot
		for _, value := range tc.values {
			s.points = append(s.points, simreport.Point{Runs: []simreport.Run{{}}})
			s.points[len(s.points)-1].Runs[0].Throughput = value
		}
		var axis plot.Axis
		tc.of.Of = simreport.Throughput.Of
		place := s.up(&axis, tc.of)
		assert.Equal(t, tc.want, fmt.Sprintf("%s; the first at %.4g", scaleOf(axis), place(tc.values[0])))
	}
}

func TestAnArrowMarksAnIntervalWhoseTopIsOpen(t *testing.T) {
	r := sweepOf("n,seed", "1,1 1,2 1,3", "round-robin")
	r.Runs[2].Waits.WorstAtLeast = true
	assert.Equal(t, atLeastKey, sweepSections(r)[0].Key[1])
}

func TestAnArrowMarksAnOpenMedianInAClosedInterval(t *testing.T) {
	r := sweepOf("n,seed", "1,1 1,2 1,3 1,4 1,5 1,6 1,7 1,8 1,9", "round-robin")
	for i := range r.Runs {
		r.Runs[i].Waits.Worst = time.Duration(min(1+i, 7))
	}
	r.Runs[0].Waits.WorstAtLeast = true
	assert.Equal(t, []keyEntry{{blue, "○", "round-robin"}, atLeastKey}, sweepSections(r)[0].Key)
}

func TestAPolicyWithOneRunBeforeAnInterruptionHasNoLine(t *testing.T) {
	r := sweepOf("n", "1 2", "lowest-rank", "round-robin")
	r.Runs = r.Runs[:3]
	strokes := sketchOf(sweepSections(r)[0].Panels[0].Chart).strokes
	assert.Equal(t, []int{3, 1}, []int{strokes[red], strokes[blue]})
}

func TestAMedianBetweenZeroAndALargeValueIsOnTheAxis(t *testing.T) {
	r := sweepOf("n,seed", "1,1 1,2 2,1 2,2", "p")
	for i, throughput := range []float64{0, 12, 900, 900} {
		r.Runs[i].Throughput = throughput
	}
	var axis plot.Axis
	sweepPlot{points: r.Points()}.up(&axis, simreport.Throughput)
	assert.Equal(t, " (log scale) from -1 to 3: 1@0 10@1 100@2 1,000@3 0@-1", scaleOf(axis))
}
