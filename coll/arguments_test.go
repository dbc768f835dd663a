package coll_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

func TestTheFirstBadArgumentIsNamed(t *testing.T) {
	ints := func(n int) []int32 { return make([]int32, n) }
	refusal := func(_ request, err error) error { return err }
	c, both, ones, sum := jobtest.Local(t, 2)[1], ints(4), []int{1, 1}, coll.Sum[int32]
	for want, err := range map[string]error{
		"bcast: bad root -1: want 0 to 1":  refusal(coll.Ibcast(c, -1, ints(1))),
		"reduce: bad root 2: want 0 to 1":  refusal(coll.Ireduce(c, 2, ints(1), sum)),
		"reduce: the operation is nil":     refusal(coll.Ireduce(c, 2, ints(1), nil)),
		"scan: the operation is nil":       refusal(coll.Iscan(c, ints(1), nil)),
		"gather: bad root 2: want 0 to 1":  refusal(coll.Igather(c, 2, ints(1), nil)),
		"scatter: bad root 2: want 0 to 1": refusal(coll.Iscatter(c, 2, nil, ints(1))),

		"gather: all has 3 elements: want 4, which is 2 for each of 2 ranks":        refusal(coll.Igather(c, 1, ints(2), ints(3))),
		"scatter: all has 5 elements: want 4, which is 2 for each of 2 ranks":       refusal(coll.Iscatter(c, 1, ints(5), ints(2))),
		"allgather: all has 3 elements: want 2, which is 1 for each of 2 ranks":     refusal(coll.Iallgather(c, ints(1), ints(3))),
		"alltoall: out has 3 elements: want 2, which is 1 for each of 2 ranks":      refusal(coll.Ialltoall(c, ints(3), ints(3))),
		"alltoall: in has 3 elements: want 2, which is 1 for each of 2 ranks":       refusal(coll.Ialltoall(c, ints(2), ints(3))),
		"reducescatter: all has 3 elements: want 2, which is 1 for each of 2 ranks": refusal(coll.IreduceScatter(c, ints(3), ints(1), sum)),

		"gatherv: all has 3 counts: want one for each of 2 ranks":                 refusal(coll.Igatherv(c, 1, ints(0), nil, []int{0, 0, 0})),
		"scatterv: bad count 3 for rank 0: want 0 to 2, the length of all":        refusal(coll.Iscatterv(c, 1, ints(2), []int{3, -1}, nil)),
		"allgatherv: bad count -1 for rank 1: want 0 to 2, the length of all":     refusal(coll.Iallgatherv(c, nil, ints(2), []int{2, -1})),
		"reducescatterv: all has 3 elements, but its counts add up to 2":          refusal(coll.IreduceScatterv(c, ints(3), ones, ints(1), sum)),
		"alltoallv: out has 0 counts: want one for each of 2 ranks":               refusal(coll.Ialltoallv(c, ints(2), nil, ints(2), ones)),
		"alltoallv: in has 1 elements, but its counts add up to 2":                refusal(coll.Ialltoallv(c, ints(2), ones, ints(1), ones)),
		"alltoallv: this rank sends itself 1 elements, but expects 2":             refusal(coll.Ialltoallv(c, ints(2), ones, ints(2), []int{0, 2})),
		"gatherv: this rank has 2 elements of its own, but its count is 1":        refusal(coll.Igatherv(c, 1, ints(2), ints(2), ones)),
		"scatterv: this rank has 0 elements of its own, but its count is 1":       refusal(coll.Iscatterv(c, 1, ints(2), ones, nil)),
		"allgatherv: this rank has 2 elements of its own, but its count is 1":     refusal(coll.Iallgatherv(c, ints(2), ints(2), ones)),
		"allgatherv: all has 1 counts: want one for each of 2 ranks":              refusal(coll.Iallgatherv(c, nil, ints(1), ones[:1])),
		"reducescatterv: this rank has 2 elements of its own, but its count is 1": refusal(coll.IreduceScatterv(c, ints(2), ones, ints(2), sum)),

		"alltoall: the two buffers overlap":       refusal(coll.Ialltoall(c, both[1:3], both[:2])),
		"alltoallv: the two buffers overlap":      refusal(coll.Ialltoallv(c, both[:2], ones, both[1:3], ones)),
		"reducescatter: the two buffers overlap":  refusal(coll.IreduceScatter(c, both[:2], both[:1], sum)),
		"reducescatterv: the two buffers overlap": refusal(coll.IreduceScatterv(c, both[:2], ones, both[1:2], sum)),
	} {
		assert.EqualError(t, err, want)
	}
	for _, err := range []error{
		refusal(coll.Ialltoall(nil, ints(0), nil)), refusal(coll.Ialltoallv(nil, ints(0), nil, nil, nil)), coll.Allgatherv(t.Context(), nil, ints(0), nil, nil),
	} {
		assert.ErrorContains(t, err, "the communicator is nil")
	}
}

func TestBuffersThatTouchOrAreEmptyDoNotOverlap(t *testing.T) {
	both, ones, none := make([]int8, 4), []int{1, 1}, []int{0, 0}
	for _, test := range []struct {
		out, in             []int8
		outCounts, inCounts []int
	}{
		{both[:2], both[2:], ones, ones}, {both[2:], both[:2], ones, ones},
		{both, both[2:2], []int{0, 4}, none}, {both[2:2], both, none, []int{0, 4}},
	} {
		_, err := coll.Ialltoallv(jobtest.Local(t, 2)[0], test.out, test.outCounts, test.in, test.inCounts)
		assert.NoError(t, err)
	}
	_, err := coll.Ialltoall(jobtest.Local(t, 1)[0], both[:1], both[:1])
	assert.ErrorContains(t, err, "overlap")
}

func TestAnOperationIsNeverGivenNothing(t *testing.T) {
	jobtest.Succeed(t, jobtest.Local(t, 2), func(c *pml.Comm) error {
		return coll.Allreduce(t.Context(), c, nil, func(_, _ []int) { t.Error("it was called") })
	})
}
