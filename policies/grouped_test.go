package policies_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

func TestAGroupGainsNothingByHavingMoreRanks(t *testing.T) {
	r := newReceiver(t, policies.Grouped([][]int{{0}}, policies.RoundRobin()))
	r.arrive(0, 0, 0, 1000)
	for source := 1; source <= 500; source++ {
		r.arrive(source, 0, 0, 2)
	}
	for i := range 1000 {
		require.Equal(t, []int{0, 1 + i%500}, r.order(0, 2))
	}
}

// A group's number is packed into a key with the tag, and must not be taken for another tag's.
func TestAChoiceOfGroupOutOfRangeFindsNoOtherPatternsGroup(t *testing.T) {
	r := newReceiver(t, policies.Grouped([][]int{{1}}, always(math.MaxInt>>31+1)))
	r.arrive(1, 0, 0, 1)
	r.arrive(1, 1, 0, 1)
	_, _, _, err := r.Take(match.AnySource, 0)
	assert.Equal(t, &match.ChoiceError{Policy: "grouped", Source: match.AnySource}, err)
}

func TestGroupsOfGroups(t *testing.T) {
	r := newReceiver(t, policies.Grouped([][]int{{1, 2}, {3}, {4}}, policies.Grouped([][]int{{0, 1}}, policies.RoundRobin())))
	for source := 1; source <= 4; source++ {
		r.arrive(source, 0, 0, 4)
	}
	assert.Equal(t, []int{1, 4, 3, 4, 2, 4, 3, 4}, r.order(0, 8))
}

// always chooses one source, whether or not it waits.
type always int

func (p always) NewScheduler() match.Scheduler { return p }
func (p always) Open(int) match.Chooser        { return p }
func (always) Add(match.Candidate)             {}
func (always) Replace(_, _ match.Candidate)    {}
func (always) Remove(match.Candidate)          {}
func (p always) Choose() int                   { return int(p) }

func TestAWrongChoiceOfGroupIsAnError(t *testing.T) {
	for _, group := range []always{-1, 1, 2} {
		r := newReceiver(t, policies.Grouped([][]int{{1}}, group))
		r.arrive(1, 0, 0, 1)
		_, _, _, err := r.Take(match.AnySource, 0)
		require.ErrorAs(t, err, new(*match.ChoiceError))
		r.take(1, 0)
	}
}

// noted is a policy that chooses group 0, and knows its choosers without keeping them.
type noted struct{ choosers []weak.Pointer[bulky] }

type bulky struct {
	always
	_ [1 << 10]byte
}

func (p *noted) NewScheduler() match.Scheduler { return p }

func (p *noted) Open(int) match.Chooser {
	c := new(bulky)
	p.choosers = append(p.choosers, weak.Make(c))
	return c
}

func TestAChooserBetweenGroupsIsNotKeptOnceItIsEmpty(t *testing.T) {
	between := new(noted)
	r := newReceiver(t, policies.Grouped(nil, between))
	r.arrive(1, 0, 0, 1)
	r.take(match.AnySource, 0)
	runtime.GC()
	assert.Equal(t, []*bulky{nil, nil}, []*bulky{between.choosers[0].Value(), between.choosers[1].Value()})
	runtime.KeepAlive(r)
}

func TestGroupedRefusesBadSettings(t *testing.T) {
	one, equal := [][]int{{1}}, policies.RoundRobin()
	weighted := func(group, weight int) match.Policy {
		return policies.Weighted(policies.Shares{Weights: map[int]int{group: weight}})
	}
	for want, p := range map[string]match.Policy{
		"bad rank -1 in group 1":                    policies.Grouped([][]int{{1}, {-1}}, equal),
		fmt.Sprint("bad rank ", pastMaxTag):         policies.Grouped([][]int{{pastMaxTag}}, equal),
		"rank 1 is in groups 0 and 2":               policies.Grouped([][]int{{1}, {}, {1}}, equal),
		"the policy between the groups is nil":      policies.Grouped(one, nil),
		"bad weight 0":                              policies.Grouped(one, weighted(0, 0)),
		"rank 2, which does not exist: want 0 to 1": policies.Grouped(one, weighted(2, 2)),
		"cannot choose between groups":              policies.Grouped(one, policies.TagPriority(nil)),
	} {
		requireRefused(t, p, want)
	}
	assert.Equal(t, "grouped", fmt.Sprint(policies.Grouped([][]int{{0, match.MaxTag, 0}}, weighted(1, 2))))
}

// A group's next candidate can be older than another group's, which age-ordered has
// already answered with.
func TestGroupsTakeTurnsWhateverChoosesBetweenThem(t *testing.T) {
	skipIfRacing(t)
	for _, between := range []match.Policy{policies.AgeOrdered(), policies.LowestRank(), policies.SharedCursor()} {
		policytest.Check(t, policies.Grouped(groups, between),
			policytest.Promises{Groups: groups, ProbesAgreeAcrossArrivals: true}, policytest.WithPrograms(600))
	}
}
