package workloadfile

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sample = `parameters:
  load: 0.5
ranks: 10
match-cost: {round-robin: 200ns, others: 50ns}
classes:
  servers:
    ranks: 2
  clients:
    ranks: rest
    weight: 3
    sends:
      to: servers
      load: $load
      size: 2KiB
      per-kib: 1us
      service: 8us
`

func TestALoadSetsTheTimeBetweenRequests(t *testing.T) {
	f, err := Parse([]byte(sample), map[string]string{"load": "0.8", "ranks": "6"})
	require.NoError(t, err)
	assert.InDelta(t, 25_000, f.Streams[0].Every.Mean, 1e-6, "two clients to a server, and 10µs an answer")
	assert.Equal(t, map[int]int{2: 3, 3: 3, 4: 3, 5: 3}, f.Weights())
	assert.Equal(t, []time.Duration{200, 50}, []time.Duration{f.MatchCost.Of("round-robin"), f.MatchCost.Of("weighted")})
}

func TestAFileAsPeopleSaveItIsTheSame(t *testing.T) {
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"---\n" + sample + "---\n",
		strings.NewReplacer("8us", "8 µs", "rest", "Rest", "2KiB", `"2 KiB"`).Replace(sample),
		strings.NewReplacer("ranks: 2", "ranks: &n 2", "weight: 3", "weight: *n").Replace(sample),
	} {
		f, err := Parse([]byte(text), nil)
		require.NoError(t, err, text)
		assert.InDelta(t, 80_000, f.Streams[0].Every.Mean, 1e-6, text)
	}
}

func TestAMistakeGetsItsLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, typed, want string }{
		{"service:", "servce:", `line 16: unknown key "servce" (did you mean "service"?)`},
		{"8us", "8", `line 16: bad service "8": want a time with a unit`},
		{"8us", "", `line 16: bad service "": want one value`},
		{"8us", "{exp: 8us}", `line 16: unknown distribution "exp" (did you mean "exponential"?)`},
		{"8us", "{uniform: [9us, 8us]}", "line 16: bad uniform: want the lowest and the highest"},
		{"8us", "{pareto: {mean: 8us, shape: 1}}", `line 16: bad shape "1": want a number above 1`},
		{"8us", "{lognormal: {mean: 8us}}", `line 16: "sigma" is missing`},
		{"8us", "[8us, 9us]", "line 16: bad service: want one value, or one distribution"},
		{"2KiB", "2KB", `line 14: bad size "2KB": want whole bytes, or a size in kB, KiB`},
		{"2KiB", "2.048", `line 14: bad size "2.048"`},
		{"2KiB", "17MiB", "up to 16MiB"},
		{"to: servers", "to: server", `line 12: unknown class "server" (did you mean "servers"?)`},
		{"to: servers", "tag: 1", `line 12: "to" is missing`},
		{"$load", "$laod", `line 13: unknown parameter "laod"`},
		{"$load", "0.5", "line 2: the parameter load is never used"},
		{"0.5", "0,5", `line 13: bad load "0,5", from $load: want a number`},
		{"load: 0.5", "seed: 1", "line 2: seed needs no parameter"},
		{"size: 2KiB", "think: 1ms", "line 13: every and load make an open loop"},
		{"size: 2KiB", "every: 1ms", "line 13: every and load both say"},
		{"size: 2KiB", "to: servers", "line 14: to is given twice, here and in line 12"},
		{"ranks: 10", "ranks: 2", "line 8: no rank is left for clients"},
		{"ranks: 10", "", "line 8: clients has the rest of the ranks"},
		{"ranks: 2", "ranks: rest", "line 9: bad ranks \"rest\": the class servers has them already"},
		{"rest", "7", "the classes have 9 ranks, not 10"},
		{"weight: 3", "listen: 1", "line 12: the replies have tag 0, for which clients does not listen"},
		{"weight: 3", "collect: set", "line 10: bad collect \"set\": the class has no pool"},
		{"  clients:", "  my clients:", `line 8: bad name "my clients"`},
		{"8us", "8\xb5s", "line 16: invalid leading UTF-8 octet"},
		{"2KiB", "*size", "line 14: unknown anchor"},
		{"parameters", "```yaml\nparameters", "line 1: found character"},
		{"rest", "all", `line 9: bad ranks "all": want a whole number, or rest`},
		{"    weight", "\tweight", "indented with spaces"},
		{"8us\n", "8us\n---\nranks: 3", "line 17: a second document begins"},
		{sample, "# nothing", "the file is empty"},
		{sample, "a,b\n1,2", "line 1: bad workload"},
		{sample, "classes: {a: {ranks: 2}}", `no class has "sends"`},
		{sample, "classes: {a: {ranks: 1, sends: {to: a, service: 1us}}}", "cannot ask itself"},
		{sample, "classes: {a: {ranks: 2, sends: {to: a}}}", "an answer takes no time"},
		{sample, "classes: {a: {ranks: 2000, sends: {to: a, service: 1us}}}", "4000000 pairs of ranks"},
		{sample, "classes: {a: {ranks: 9, sends: {to: a, service: 1us, outstanding: 99999}}}", "would be outstanding"},
		{sample, "receive: recv\nclasses: {a: {ranks: 2, listen: [0, 1], sends: {to: a, service: 1us}}}", "line 2: a polls several tags"},
		{"ranks: 10", "receive: Porbe", `line 3: unknown receive "porbe" (did you mean "iprobe"?): want one of iprobe, recv, mprobe, persistent`},
		{"load: 0.5", "ranks: 1", "line 2: ranks needs no parameter: --ranks and --sweep change it already"},
		{"load: 0.5", "load: [1]", "line 2: bad load: want one value"},
		{"load: 0.5", "1st: 1", `line 2: bad name "1st"`},
		{"0.5", `""`, `line 2: bad load "": want one value`},
		{"parameters:\n  load: 0.5", "\n", `line 13: unknown parameter "load": want one that the file declares`},
		{"200ns", "fast", `line 4: bad match-cost "fast": want a time`},
		{"{round-robin: 200ns, others: 50ns}", "[1us]", `line 4: bad match-cost: want keys and their values, each as "key: value"`},
		{"    ranks: 2", "    - 2", "line 7: bad class servers: want keys and their values"},
		{"ranks: 2", "weight: 2", `line 7: "ranks" is missing`},
		{"ranks: 2", "{ranks: 2, listen: [1, 2]}", "line 12: the requests have tag 0, for which servers does not listen"},
		{"ranks: 2", "{ranks: 2, listen: 0, pool: 2}", `line 7: bad pool "2": a pool receives any tag, so drop listen`},
		{"ranks: 2", "{ranks: 2, pool: 2, collect: all}", `line 7: unknown collect "all": want one of waitany, set`},
		{"ranks: 2", "{ranks: 2, sends: [{to: clients, service: 1us}, 5]}", `line 7: bad sends "5": want keys`},
		{"ranks: 2", "{ranks: 2, sends: {name: CLIENTS, to: clients, service: 1us}}", "line 12: another stream is named clients: give this one a name"},
		{"to: servers", "to: []", "line 12: bad to: the list is empty"},
		{"size: 2KiB", "outstanding: 2", "line 13: every and load make an open loop"},
		{"load: $load", "every: 1ms\n      think: 1ms", "line 13: every and load make an open loop"},
		{"8us", "{choice: []}", "line 16: bad choice: the list is empty"},
		{"8us", "{uniform: 8us}", "line 16: bad uniform \"8us\": want the lowest and the highest"},
		{"8us", "{uniform: [1us, 2us, 3us]}", "line 16: bad uniform: want the lowest and the highest"},
		{"8us", "{exponential: 8us, choice: 1us}", "line 16: bad service: want one value, or one distribution"},
		{"8us", "{}", "line 16: bad service: want one value, or one distribution"},
		{"8us", "{pareto: {shape: 2}}", `line 16: "mean" is missing`},
		{"2KiB", "1.2.3KiB", `line 14: bad size "1.2.3KiB"`},
		{sample, "ranks: 2", `line 1: "classes" is missing`},
		{sample, "ranks: 2\nclasses: {a: {ranks: 3, sends: {to: a, service: 1us}}}", `line 2: the classes have 3 ranks, not 2: give one of them "ranks: rest"`},
		{sample, "receive: persistent\nclasses: {a: {ranks: 2, listen: [0, 1], sends: {to: a, service: 1us}}}", "by iprobe or mprobe, not persistent"},
		{sample, "classes: &c {a: *c}", `unknown key "a"`},
	} {
		_, err := Parse([]byte(strings.Replace(sample, c.old, c.typed, 1)), nil)
		assert.ErrorContains(t, err, c.want, c.typed)
	}
}

func TestAMistakeInTheYAMLHasOneLineAndOneFromAFlagNone(t *testing.T) {
	_, err := Parse([]byte("a: 1\nb: 2\n\tc: 3"), nil)
	assert.Regexp(t, `^line \d: found [a-z ]+; the file must be YAML, in UTF-8 and indented with spaces$`, err)
	_, err = Parse([]byte(sample), map[string]string{"lod": "1"})
	assert.EqualError(t, err, `unknown parameter "lod" (did you mean "load"?): want one of load`)
	_, err = Parse([]byte(sample), map[string]string{"ranks": "1", "receive": "poll"})
	assert.EqualError(t, err, `bad ranks "1": want a whole number from 2 to 131072`)
	_, err = Parse([]byte(strings.Replace(sample, "weight: 3", "weight: 0", 1)), map[string]string{"ranks": "1"})
	assert.EqualError(t, err, `line 10: bad weight "0": want a whole number from 1 to 1000000`, "the file's comes first")
}

const everyKey = `about: >
  Two   lines
  in one.
parameters: {unit: 1kB, call: set}
policies: [weighted, mine]
ranks: 12
receive: MProbe
duration: 2s
latency: 0s
jitter: 3us
match-cost: {mine: 4ns, others: 5ns, weighted: 6ns}
scan-cost: 7ns
classes:
  front:
    ranks: rest
    weight: 2
    sends:
      - {to: {pooled: 3, polling: 1}, tag: 8, size: $unit, reply: 2MB, service: 9us, per-kib: 1024ns, outstanding: 3, think: 12us}
      - {name: pings, to: [polling, front], tag: &ping 9, every: 1ms, service: 4us}
      - {to: pooled, service: 22us}
  pooled: {ranks: 2, pool: 16, collect: $call}
  polling: {ranks: 4, listen: [8, *ping], weight: 1}
`

func TestEveryKeyIsRead(t *testing.T) {
	f, err := Parse([]byte(everyKey), map[string]string{"unit": "100B"})
	require.NoError(t, err)
	front := &Class{Name: "front", Ranks: 6, Weight: 2, line: 14}
	pooled := &Class{Name: "pooled", First: 6, Ranks: 2, Pool: 16, BySet: true, line: 21}
	polling := &Class{Name: "polling", First: 8, Ranks: 4, Weight: 1, Listen: []int{8, 9}, line: 22}
	assert.Equal(t, &File{
		About: "Two lines in one.", Parameters: []Parameter{{"unit", "100B"}, {"call", "set"}}, Policies: []Word{{"weighted", 5}, {"mine", 5}},
		Ranks: 12, Receive: "mprobe", Duration: 2 * time.Second, Latency: new(time.Duration(0)), Jitter: new(3 * time.Microsecond),
		MatchCost: Costs{[]Word{{"mine", 11}, {"weighted", 11}}, []time.Duration{4, 6}, 5}, ScanCost: Costs{Others: 7},
		Classes: []*Class{front, pooled, polling},
		Streams: []*Stream{{
			Name: "front-1", From: front, To: []Destination{{pooled, 0.75}, {polling, 0.25}}, Tag: 8, line: 18,
			Size: constant(100), Reply: constant(2e6), Service: constant(9000), PerKiB: 1024, Outstanding: 3, Think: constant(12_000),
		}, {
			Name: "pings", From: front, To: []Destination{{polling, 0.5}, {front, 0.5}}, Tag: 9, line: 19,
			Size: constant(8), Reply: constant(8), Service: constant(4000), Every: constant(1e6),
		}, {
			Name: "front-3", From: front, To: []Destination{{pooled, 1}}, line: 20,
			Size: constant(8), Reply: constant(8), Service: constant(22_000), Outstanding: 1,
		}},
	}, f)

	assert.Equal(t, []*Class{front, front, pooled, pooled, polling, polling, nil},
		[]*Class{f.ClassOf(0), f.ClassOf(5), f.ClassOf(6), f.ClassOf(7), f.ClassOf(8), f.ClassOf(11), f.ClassOf(12)})
	assert.Equal(t, map[int]int{0: 2, 1: 2, 2: 2, 3: 2, 4: 2, 5: 2, 8: 1, 9: 1, 10: 1, 11: 1}, f.Weights())
	assert.Equal(t, 6*12, f.Pairs(), "two streams between the same ranks count once")
	assert.Equal(t, 9100.0, f.Streams[0].MeanService())

	// In a millisecond, 18 loops of 40µs make 450 requests, the pings 6, and 6 loops of 40.9µs about 146.7.
	rate, load := f.Demand(18_900)
	assert.InDelta(t, 450+6+146.7, rate*1e6, 0.001)
	assert.InDelta(t, (450*0.75*9.1+146.7*22)/2, load*1000, 0.01, "microseconds of work for each pooled rank")
}

func TestALoadIsThatOfTheRankThatIsAskedMost(t *testing.T) {
	f, err := Parse([]byte(`classes:
  few: {ranks: 2}
  many: {ranks: 12, sends: {to: {few: 1, many: 3}, service: 10us, load: 0.5}}`), nil)
	require.NoError(t, err)
	assert.Equal(t, "many", f.Streams[0].Name)
	assert.InDelta(t, 30_000, f.Streams[0].Every.Mean, 1e-6)
	assert.Equal(t, float64(2000*time.Hour), f.Streams[0].Every.Max, "a draw that is cut down is still after the end of any run")
}

func TestAValueMayReachItsLimitAndNotPassIt(t *testing.T) {
	top := func(key string) string { return key + "\nclasses: {a: {ranks: 2, sends: {to: a, service: 1us}}}" }
	class := func(keys string) string {
		return "classes: {a: {" + keys + "}, b: {ranks: 2, sends: {to: b, service: 1us}}}"
	}
	stream := func(keys string) string { return "classes: {a: {ranks: 2, sends: {to: a, " + keys + "}}}" }
	streams := func(n int) string { return strings.Repeat("{to:_a,_service:_1us},", n) }
	for _, c := range []struct{ text, good, bad, want string }{
		{"ranks: X\nclasses: {a: {ranks: 1}, b: {ranks: rest, sends: {to: a, service: 1us}}}", "2 131072", "1 131073 2.5", "from 2 to 131072"},
		{top("ranks: X"), "2", "3", "the classes have 2 ranks, not 3"},
		{top("duration: X"), "1ns", "0s", `bad duration "0s": want more than 0`},
		{top("duration: X"), "1000h", "1000h1ns", "from 0 to 1000h"},
		{top("latency: X"), "0s 1h", "-1ns 1h1ns", "want a time with a unit, such as 10us or 2ms, from 0 to 1h"},
		{top("jitter: X"), "0s 1h", "-1ns 1h1ns", "from 0 to 1h"},
		{top("scan-cost: X"), "1h {a:_1h} {others:_1h}", "1h1ns {a:_1h1ns} {others:_1h1ns}", "from 0 to 1h"},
		{"receive: recv\n" + class("ranks: 1, listen: X"), "[0]", "[0,1]", "a polls several tags"},
		{class("ranks: X"), "1", "0 131073", "from 1 to 131072"},
		{class("ranks: X"), "131070", "131071", "the classes have 131073 ranks: want at most 131072"},
		{class("ranks: X"), "131070", "131072", "the classes have 131074 ranks"},
		{class("ranks: 1, weight: X"), "1 1000000", "0 1000001", "from 1 to 1000000"},
		{class("ranks: 1, listen: X"), "0 2147483647", "-1 2147483648 any", "from 0 to 2147483647"},
		{class("ranks: 1, collect: waitany, pool: X"), "1 4096", "0 4097", "from 1 to 4096"},
		{class("ranks: 256, pool: 4096}, c: {ranks: 1, X"), "weight:_1", "pool:_1", "the pools have 1048577 receives in all: want at most 1048576"},
		{"classes: {a: {ranks: 1024, sends: {to: a, service: 1us}}, b: {ranks: 1}, c: {ranks: 1, X}}", "weight:_1", "sends:_{to:_b,_service:_1us}",
			"1048577 pairs of ranks would be in contact: want at most 1048576"},
		{"classes: {a: {ranks: 5, sends: {to: a, service: 1us, outstanding: 100000}}, b: {ranks: 1, sends: {to: a, service: 1us, X}}}",
			"every:_1s", "outstanding:_1", "500001 requests would be outstanding: want at most 500000"},
		{"classes: {a: {ranks: 2, sends: [X]}}", streams(16), streams(17), "too many streams: want at most 16"},
		{"classes: {a: {ranks: 2, sends: {service: 1us, to: {a: X}}}}", "0.001 1e6", "0 1000001 NaN all", "want a number above 0, and at most 1,000,000"},
		{stream("service: 1us, name: X"), "é " + strings.Repeat("x", 24), "-x " + strings.Repeat("x", 25), "want a letter, and then up to 23"},
		{stream("service: 1us, tag: X"), "0 2147483647", "-1 2147483648", "from 0 to 2147483647"},
		{stream("service: 1us, size: X"), "0 16MiB 16777216 1.5kB", "16777217 1.5B big", "up to 16MiB"},
		{stream("service: 1us, per-kib: X"), "100ms", "100000001ns", "from 0 to 100ms"},
		{stream("service: 1us, outstanding: X"), "1 100000", "0 100001", "from 1 to 100000"},
		{stream("service: 1us, every: X"), "1ns", "0s", `bad every "0s": want more than 0`},
		{stream("service: 1us, load: X"), "0.001 1000", "0 1000.1", "want a number above 0, and at most 1,000"},
		{stream("service: X"), "1ns", "0s", "an answer takes no time"},
		{stream("service: X"), "1h", "1h1ns", "from 0 to 1h"},
		{stream("service: {uniform: [2ns, X]}"), "2ns", "1ns", "want the lowest and the highest"},
		{stream("service: {lognormal: {mean: 1us, sigma: X}}"), "0.001 5", "0 5.001", "above 0, and at most 5"},
		{stream("service: {pareto: {mean: 1us, shape: X}}"), "1.001 100", "1 100.001", "above 1, and at most 100"},
	} {
		parse := func(value string) error { // in which _ stands for a space
			_, err := Parse([]byte(strings.Replace(c.text, "X", strings.ReplaceAll(value, "_", " "), 1)), nil)
			return err
		}
		for value := range strings.FieldsSeq(c.good) {
			assert.NoError(t, parse(value), "%s in %s", value, c.text)
		}
		for value := range strings.FieldsSeq(c.bad) {
			assert.ErrorContains(t, parse(value), c.want, "%s in %s", value, c.text)
		}
	}
}

func TestAFileMayHaveOneMiB(t *testing.T) {
	text := sample + strings.Repeat(" ", 1<<20-len(sample))
	_, err := Parse([]byte(text), nil)
	assert.NoError(t, err)
	_, err = Parse([]byte(text+" "), nil)
	assert.EqualError(t, err, "the file is over 1 MiB")
}

func TestSizesHaveDecimalAndBinaryUnits(t *testing.T) {
	for text, want := range map[string]float64{"3": 3, "3B": 3, "3kB": 3000, "1.5 KiB": 1536, "3MB": 3_000_000, "3MiB": 3_145_728} {
		got, ok := ParseSize(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
}

func TestADrawIsRoundedAndCutDownToTheLargestValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for text, want := range map[string]int64{
		"1.9KiB":                             1946,
		"{uniform: [1, 3]}":                  3,
		"{choice: [1, 5, 2]}":                5,
		"{choice: 4}":                        4,
		"{exponential: 16MiB}":               16 << 20,
		"{lognormal: {mean: 9MB, sigma: 1}}": 16 << 20,
		"{pareto: {mean: 15MB, shape: 2}}":   16 << 20,
	} {
		f, err := Parse([]byte(strings.Replace(sample, "2KiB", text, 1)), nil)
		require.NoError(t, err)
		size, largest := f.Streams[0].Size, int64(0)
		for range 100 {
			largest = max(largest, size.Draw(random))
		}
		assert.Equal(t, want, largest, text)
		assert.InDelta(t, want, size.Max, 0.5, text)
		assert.Equal(t, text == "1.9KiB", size.IsConstant(), text)
	}
}

func TestEachDistributionHasItsMeanAndSpread(t *testing.T) {
	for text, deviation := range map[string]float64{
		"8us":                                  0,
		"{exponential: 8us}":                   8000,
		"{uniform: [5us, 11us]}":               1732,
		"{choice: [4us, 4us, 16us]}":           5657,
		"{lognormal: {mean: 8us, sigma: 0.5}}": 4264,
		"{pareto: {mean: 8us, shape: 10}}":     894,
	} {
		f, err := Parse([]byte(strings.Replace(sample, "8us", text, 1)), nil)
		require.NoError(t, err)
		const draws = 50_000
		var sum, squares float64
		d, random := f.Streams[0].Service, rand.New(rand.NewPCG(1, 2))
		for range draws {
			x := float64(d.Draw(random))
			sum, squares = sum+x, squares+(x-8000)*(x-8000)
		}
		assert.InEpsilon(t, 8000, d.Mean, 1e-9, text)
		assert.InEpsilon(t, 8000, sum/draws, 0.015, text)
		assert.InDelta(t, deviation*deviation, squares/draws, 0.07*deviation*deviation, text)
	}
}
