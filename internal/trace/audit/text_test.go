package audit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheVerdictOnAnEmptyTrace(t *testing.T) {
	report := auditOps(t)
	assert.Equal(t, `test: 0 operations, 0 messages received, 0 sources

Starved:      none
              no message was passed over more than 10 times per sender on its communicator
Illegal:      none
`, told(t, report))
	text, err := json.Marshal(report)
	require.NoError(t, err)
	assert.JSONEq(t, `{"operations":0,"illegal":0,"max_bypass":0,"max_wait":0,"starved":[],"served":[],"starvations":[],"unasked":[],
		"worst_wait":null,"worst_bypass":null,"sources":[],"illegal_answers":[],"cut_off":false}`, string(text))

	report.Limit = Limit{Fixed: true, MaxBypass: 1}
	assert.Contains(t, told(t, report), "passed over more than 1 time\n")
}

func TestTheVerdictOnATraceWithOneOfEverything(t *testing.T) {
	report := auditOps(t, slices.Concat(
		just(arrive(1, 2, 7, none), arrive(2, 3, 9, none), arrive(3, 4, 8, none), arrive(4, 4, 8, none)), matched(5, 5),
		favour(1, 7, 100, 60), just(mprobe(3, 9, 2)), collect(5), just(probe(2, 7, none), probe(2, 7, none)),
	)...)
	assert.Equal(t, `test: 130 operations, 62 messages received, 5 sources

 source   served                      still waiting  max bypass  max wait  collect wait
      1       60 ████████████████████             0           0         0             0
      2        0                                  1          60        62             0  starved
      3        1 █                                0           0        61             0
      4        0                                  2           0        62             0
      5        1 █                                0           0         0            61

Starved:      source 2
              message 1 (source 2, tag 7, comm 0) was passed over 60 times, where the limit is 50; it was never received
Unasked:      these waited because nothing asked for them, which no policy can help
              message 3 (source 4, tag 8, comm 0), from line 3 to the end, with 1 more from that source
              message 2 (source 3, tag 9, comm 0), from line 2 to line 127
Worst wait:   began on line 1, for message 1 (source 2, tag 7, comm 0)
              62 other messages received meanwhile; it was never received
Collect wait: source 5 (comm 0) had matched, and waited from line 6 to line 128 while the program collected 61 other messages
Worst bypass: began on line 1, for message 1 (source 2, tag 7, comm 0)
              passed over by 60 choices for tag 7; it was never received
Illegal:      2 answers

line 129: missed-message: probe (source 2, tag 7, comm 0) found nothing, but message 1 (source 2, tag 7, comm 0) fits and has waited since line 1
  (1 later answer left it out in the same way)
`, told(t, report))
	assert.Contains(t, (&CollectWait{Line: 6}).String(), "from line 6 to the end while")
}

func TestABarIsRoundedUpAndScaledToTheMostServed(t *testing.T) {
	for want, served := range map[string][]int{"": {0, 0}, "█": {1, 1000}, "██": {2, 21}, "█████": {1, 4}, strings.Repeat("█", 20): {1, 1}} {
		text := told(t, Report{Served: served, Sources: []Source{{Served: served[0]}}})
		assert.Equal(t, want, strings.Repeat("█", strings.Count(text, "█")), served)
		assert.Contains(t, text, "max wait\n")
	}
}

func TestLongListsAreCutOnlyPastTheirLimits(t *testing.T) {
	of := func(n, messages int) string {
		r := Report{Served: []int{0}, Illegal: n, Findings: make([]Finding, n), Unasked: slices.Repeat([]Unasked{{Waiting: 1}}, messages)}
		for i := range n {
			r.Sources, r.Starved = append(r.Sources, Source{Source: 100 + i, MaxWait: i}), append(r.Starved, 2*i)
		}
		r.Sources[0].MaxCollectWait = 99
		return told(t, r)
	}
	whole, cut := of(20, 5), of(21, 6)
	assert.NotRegexp(t, "more|longest|later", whole)
	assert.Contains(t, of(2, 0), "Starved:      2 sources (0, 2)\n")

	assert.Regexp(t, `\nThe 20 sources that waited longest:\n source .*\n    100 .*\n    120 .*\n(.*\n){17}    102 .*\n\n`, cut)
	assert.Contains(t, cut, ", 38 and 1 more)\n")
	assert.Regexp(t, `help(\n +message 0 .*){5}\n +\.\.\. and 1 more; --json has them all\n`, cut)
	assert.Regexp(t, `\n\n(line 0: .*\n){20}\.\.\. and 1 more; --json explains the first 1000\n$`, cut)
}
