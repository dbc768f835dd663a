package policies_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

const bulk, urgent = 0, 1

// If each of the crowd's messages aged by itself, all would be ahead of the urgent one.
func TestAnUrgentMessageIsNextHoweverManyOthersWait(t *testing.T) {
	r := newReceiver(t, policies.TagPriority(map[int]int{urgent: 2}))
	for source := 1; source <= 1000; source++ {
		r.arrive(source, bulk, 0, 1)
	}
	r.order(match.AnyTag, 500)
	r.arrive(0, urgent, 0, 3)
	assert.Equal(t, []int{0, 0, 501, 0, 502}, r.order(match.AnyTag, 5))
}

func TestAnUrgentMessageWaitsForItsSourcesOlderOnes(t *testing.T) {
	r := newReceiver(t, policies.TagPriority(map[int]int{urgent: 9}))
	r.arrive(1, bulk, 0, 3)
	r.arrive(2, bulk, 0, 1)
	r.arrive(2, urgent, 0, 2)
	assert.Equal(t, []int{1, 2, 2, 2, 1, 1}, r.order(match.AnyTag, 6))
}

func TestTheHighestPriorityStarvesNobody(t *testing.T) {
	r := newReceiver(t, policies.TagPriority(map[int]int{urgent: 1000}))
	r.arrive(1, bulk, 0, 2)
	r.arrive(2, urgent, 0, 3000)
	r.order(match.AnyTag, 2*1001)
	figures := r.Figures().Sources[0]
	require.Equal(t, 2, figures.Served)
	assert.Equal(t, 1000, figures.MaxBypass)
}

func TestTagPriorityRefusesBadSettings(t *testing.T) {
	for want, priorities := range map[string]map[int]int{
		"bad tag -1 among the priorities":           {match.AnyTag: 1},
		fmt.Sprint("bad tag ", pastMaxTag):          {pastMaxTag: 1},
		"bad priority -1 for tag 3: want 0 to 1000": {3: -1},
		"bad priority 1001 for tag 3":               {3: 1001},
	} {
		requireRefused(t, policies.TagPriority(priorities), want)
	}
	assert.Equal(t, "tag-priority", fmt.Sprint(policies.TagPriority(map[int]int{0: 0, match.MaxTag: 1000})))
}

func TestReceivesOfOneTagGiveTurnsWhateverItsPriority(t *testing.T) {
	for _, tag := range []int{bulk, urgent} {
		r := newReceiver(t, policies.TagPriority(map[int]int{urgent: 9}))
		r.arrive(2, tag, 0, 3)
		r.arrive(1, tag, 0, 2)
		assert.Equal(t, []int{2, 1, 2, 1, 2}, r.order(tag, 5))
	}
}
