package simreport

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/sim"
)

func TestRayLogHasEveryRow(t *testing.T) {
	starved, cured := RayLog("lowest-rank"), RayLog("round-robin")
	require.Len(t, starved, 55)
	require.Len(t, cured, 55)
	assert.Equal(t, sim.Interval{Replies: 45, OwnRequests: 155}, starved[0])
	assert.Equal(t, sim.Interval{Replies: 126, OwnRequests: 209}, cured[54])
	assert.Nil(t, RayLog("age-ordered"))
}

func TestOnlyZerosHaveNoBar(t *testing.T) {
	assert.Equal(t, "·▁▄█", bars([]int{0, 0, 0, 1, 50, 50, 999, 0}, 4, 100))
	assert.Equal(t, "··██", bars([]int{0, 7}, 4, 7))
	assert.Equal(t, "··", bars([]int{0, 0}, 2, 0))
}

func TestColourChangesNothingElse(t *testing.T) {
	r := Report{Workload: "incast", Interrupted: true, Runs: []Run{
		{Result: sim.Result{Policy: "a", Senders: 2, Served: []int{0, 9, 0}, Starved: []int{2}, Jain: 0.5}},
		{Result: sim.Result{Policy: "b", Senders: 2, Served: []int{0, 8, 1}, Jain: 0.6, Interrupted: true}},
	}}
	var plain, coloured strings.Builder
	require.NoError(t, r.WriteText(&plain, false))
	require.NoError(t, r.WriteText(&coloured, true))
	assert.NotEqual(t, plain.String(), coloured.String())
	assert.Equal(t, plain.String(), regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured.String(), ""))
	assert.Contains(t, plain.String(), "Interrupted: the figures of b")
	assert.Equal(t, "a starves 1 of 2 senders; b is unfair.", r.Headline())
}
