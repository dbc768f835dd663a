package policytest_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

var whole = flag.Bool("whole", false, "try each family with the default number of programs, and with the mistakes that are slow to find")

const starved, stateShared, notMemoryless = "starves a source", "shares state between communicators", "is not memoryless"

var (
	noStarvation = policytest.Promises{NoStarvation: true}
	odds         = policytest.Promises{Shares: &policytest.Shares{Weight: tickets, Random: true}}
)

func fairShares(s policytest.Shares) policytest.Promises {
	return policytest.Promises{NoStarvation: true, Shares: &s}
}

// Each mistake has the charge that it must get.
var families = map[string]struct {
	family      func(*line) match.Chooser
	promises    policytest.Promises
	quick, slow map[mistake]string
}{
	"deficit round-robin": {deficitRoundRobin, noStarvation,
		map[mistake]string{"newcomers stand second in line": starved, "deficits stop at 1 MiB": starved},
		map[mistake]string{"empty messages are free": starved, "deficits stop at 8 KiB": starved, "messages are free after 100,000": starved}},
	"deficit round-robin with shares": {deficitRoundRobin, fairShares(policytest.Shares{Weight: tickets, Cost: bytesOf, Quantum: quantum}),
		map[mistake]string{"sizes have 16 bits": unequal},
		map[mistake]string{"the next message is charged": unequal, "debts have no limit": unequal}},
	"stride": {stride, fairShares(policytest.Shares{Weight: tickets}),
		map[mistake]string{"newcomers start at zero": unequal},
		map[mistake]string{"newcomers start behind the clock": starved, "virtual time has 32 bits": unequal}},
	"fair queueing": {fairQueueing, fairShares(policytest.Shares{Weight: tickets, Cost: bytesOf}),
		map[mistake]string{"division comes first": unequal},
		map[mistake]string{"virtual time has 32 bits": unequal}},
	"lottery": {lottery, policytest.Promises{NoStarvation: true, Shares: odds.Shares, ProbesAgree: true},
		map[mistake]string{"each probe draws again": disagrees, "the last ticket is never drawn": unequal, "claims to be memoryless": notMemoryless},
		map[mistake]string{"the first has a twentieth more": unequal, "one byte is drawn": unequal}},
	"least recently served": {leastRecent, policytest.Promises{MaxBypass: func(senders int) int { return 2 * senders }},
		map[mistake]string{"ranks have 8 bits": passedOver, "one stamp for all tags": passedOver, "claims to be memoryless": notMemoryless},
		map[mistake]string{"the clock has 16 bits": passedOver, "tags have 8 bits": passedOver, "a source that leaves is forgotten": passedOver}},
	"priority with ageing": {priorityWithAgeing, noStarvation, nil,
		map[mistake]string{"no ageing": starved, "ages have 7 bits": starved, "an arrival resets the ages": starved, "the next message inherits the age": starved}},
	"shortest first": {shortestFirst, noStarvation, nil,
		map[mistake]string{"no ageing": starved, "ages stop at 65,535": starved}},
	"two levels": {twoLevel, noStarvation, nil,
		map[mistake]string{"a newcomer's group goes next": starved, "every receive flips the turn": starved, "the scan stops at 128": starved}},
	"token bucket": {tokenBucket, noStarvation, nil,
		map[mistake]string{"newcomers have a full bucket": starved, "tokens are unsigned": starved}},
	"oldest first": {oldestFirst, policytest.Promises{NoStarvation: true, OldestFirst: true}, nil,
		map[mistake]string{"arrivals have 16 bits": "oldest first"}},
	"new before old": {newBeforeOld, noStarvation, nil,
		map[mistake]string{"a source that empties is new again": starved}},
}

func TestTellsEachFamilyFromItsMistakes(t *testing.T) {
	longSearch(t)
	for name, f := range families {
		options, mistakes := []policytest.Option{policytest.WithPrograms(300)}, []map[mistake]string{f.quick}
		if *whole {
			options, mistakes = nil, append(mistakes, f.slow)
		}
		t.Run(name+"/correct", func(t *testing.T) { policytest.Check(t, textbook{family: f.family}, f.promises, options...) })
		for _, charges := range mistakes {
			for mistake, charge := range charges {
				t.Run(name+"/"+string(mistake), func(t *testing.T) {
					err := policytest.Verify(textbook{family: f.family, mistake: mistake}, f.promises, options...)
					require.ErrorContains(t, err, charge)
					assert.LessOrEqual(t, len(numberedStep.FindAllString(err.Error(), -1)), 10, err)
				})
			}
		}
	}
}

func TestALongWaitIsNotStarvation(t *testing.T) {
	longSearch(t)
	heavy := policies.Weighted(policies.Shares{Weights: map[int]int{0: 1_000_000}})
	policytest.Check(t, heavy, noStarvation, policytest.WithPrograms(140))
}

func TestAProbeThatAnswersAMessageDoesNotServeIt(t *testing.T) {
	longSearch(t)
	err := policytest.Verify(policies.SharedCursor(), noStarvation, policytest.WithPrograms(200))
	assert.ErrorContains(t, err, starved)
}

func TestALotteryRaisesNoFalseAlarms(t *testing.T) {
	longSearch(t)
	programs := policytest.WithPrograms(100)
	if *whole {
		programs = policytest.WithPrograms(3000)
	}
	for seed := range *seeds {
		draws := rand.New(rand.NewPCG(seed, 0))
		policy := building(func() match.Scheduler {
			return textbook{family: lottery, shared: &memory{random: rand.New(rand.NewPCG(draws.Uint64(), 0))}}.NewScheduler()
		})
		policytest.Check(t, policy, odds, policytest.WithSeed(seed), programs)
	}
	exact := policytest.Promises{Shares: &policytest.Shares{Weight: tickets}}
	assert.ErrorContains(t, policytest.Verify(textbook{family: lottery}, exact), unequal)
}

func TestALimitOnSizesLetsBytesHaveABound(t *testing.T) {
	longSearch(t)
	// A turn has up to 3 quanta and what was left over, in messages of 64 bytes.
	promises := policytest.Promises{MaxBypass: func(senders int) int { return senders * 2 * 4 * quantum / 64 }}
	policy, programs := textbook{family: deficitRoundRobin}, policytest.WithPrograms(300)
	policytest.Check(t, policy, promises, programs, policytest.WithMaxSize(quantum))
	assert.ErrorContains(t, policytest.Verify(policy, promises, programs), passedOver)
}

func TestSizesKeepToTheirLimitAndReachIt(t *testing.T) {
	longSearch(t)
	for _, limit := range []int{0, 100, 5000, 1 << 30} {
		largest := 0
		policytest.Check(t, policies.RoundRobin(), policytest.Promises{NoStarvation: true, Invariant: func(a policytest.Answer) error {
			largest = max(largest, a.Chosen.Size)
			return nil
		}}, policytest.WithMaxSize(limit), policytest.WithPrograms(300))
		assert.Equal(t, limit, largest)
	}
}

func TestBothOfTwoRanksSendTheLargestSizeAndNoOtherRankSends(t *testing.T) {
	const limit = 5000
	largest := map[int]int{}
	policytest.Check(t, policies.RoundRobin(), policytest.Promises{NoStarvation: true, Invariant: func(a policytest.Answer) error {
		largest[a.Chosen.Source] = max(largest[a.Chosen.Source], a.Chosen.Size)
		return nil
	}}, policytest.WithRanks(2), policytest.WithMaxSize(limit), policytest.WithPrograms(1))
	assert.Equal(t, map[int]int{0: limit, 1: limit}, largest)
}

func TestHoldsAPolicyToAnInvariant(t *testing.T) {
	longSearch(t)
	verify := func(policy match.Policy, invariant func(policytest.Answer) error) error {
		return policytest.Verify(policy, policytest.Promises{Invariant: invariant}, policytest.WithPrograms(140))
	}
	oldest := func(a policytest.Answer) error {
		if a.Chosen != a.Candidates[0] {
			return errors.New("not the oldest")
		}
		return nil
	}
	assert.NoError(t, verify(policies.AgeOrdered(), oldest))
	assert.ErrorContains(t, verify(policies.LowestRank(), oldest), "was source 0: not the oldest")

	neverTwice := func(a policytest.Answer) error {
		if n := len(a.Received); n > 0 && len(a.Candidates) > 1 && a.Received[n-1].Source == a.Chosen.Source {
			return errors.New("twice in a row")
		}
		return nil
	}
	assert.NoError(t, verify(textbook{family: leastRecent}, neverTwice))
	assert.ErrorContains(t, verify(policies.AgeOrdered(), neverTwice), "twice in a row")

	noDebts := func(a policytest.Answer) error {
		if slices.ContainsFunc(a.Chooser.(deficits).flows, func(f *flow) bool { return f.count < 0 }) {
			return errors.New("a negative deficit")
		}
		return nil
	}
	assert.NoError(t, verify(textbook{family: deficitRoundRobin}, noDebts))
	assert.ErrorContains(t, verify(textbook{family: deficitRoundRobin, mistake: "debts have no limit"}, noDebts), "a negative deficit")

	assert.ErrorContains(t, verify(faithful, func(policytest.Answer) error { panic("mine") }), "A function in the promises panicked: mine")
}

// seeded gives each scheduler the next seed, and counts them under a lock.
type seeded struct {
	next    atomic.Uint64
	counted struct {
		sync.Mutex
		opened int
	}
}

type counting struct {
	match.Scheduler
	policy *seeded
}

func (p *seeded) NewScheduler() match.Scheduler {
	random := rand.New(rand.NewPCG(p.next.Add(1), 0))
	return counting{textbook{family: lottery, shared: &memory{random: random}}.NewScheduler(), p}
}

func (s counting) Open(tag int) match.Chooser {
	s.policy.counted.Lock()
	defer s.policy.counted.Unlock()
	s.policy.counted.opened++
	return s.Scheduler.Open(tag)
}

func TestTellsSharedStateFromChance(t *testing.T) {
	longSearch(t)
	programs := policytest.WithPrograms(300)
	policytest.Check(t, new(seeded), safety, programs)

	err := policytest.Verify(textbook{family: lottery, shared: newMemory()}, safety, programs)
	assert.ErrorContains(t, err, stateShared)
	assert.ErrorContains(t, err, "textbook).shared, which the others use too")

	// This is kept where only its effects show, as a package variable is.
	hidden := textbook{family: leastRecent, shared: newMemory()}.NewScheduler()
	err = policytest.Verify(building(func() match.Scheduler { return opening(hidden.Open) }), safety, programs)
	assert.ErrorContains(t, err, stateShared)
	assert.ErrorContains(t, err, "if communicator 1 waits until afterwards")
}

type opening func(tag int) match.Chooser

func (f opening) Open(tag int) match.Chooser { return f(tag) }

func TestChecksAClaimToBeMemoryless(t *testing.T) {
	longSearch(t)
	verify := func(v variant) error {
		claims := building(func() match.Scheduler { return forgetful{v.NewScheduler()} })
		return policytest.Verify(claims, safety, policytest.WithPrograms(300))
	}
	assert.NoError(t, verify(faithful))
	for _, v := range []variant{oneCursor, movesOnAnyMessage, atRandom} {
		assert.ErrorContains(t, verify(v), notMemoryless, v)
	}
}

func TestSaysWhenAProbeWasAChoice(t *testing.T) {
	longSearch(t)
	const said = "A probe made the choice"
	assert.ErrorContains(t, policytest.Verify(textbook{family: leastRecent}, bound), said)
	assert.NotContains(t, fmt.Sprint(policytest.Verify(policies.LowestRank(), bound)), said)
}
