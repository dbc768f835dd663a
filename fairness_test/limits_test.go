package fairness_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

func TestProgramThatIgnoresItsProbesShowsInMaxWaitAlone(t *testing.T) {
	j := newJob(t, 2, policies.RoundRobin())
	j.send(0, 1)
	for range 100 {
		j.send(0, 2)
		require.Equal(t, 1, j.probe(0))
		j.recv(2, 0)
	}
	assert.Equal(t, 1, j.figures().MaxBypass)
	assert.Equal(t, 100, j.figures().MaxWait)
}

func TestReceivesPostedAheadLeaveNothingToChoose(t *testing.T) {
	j := newJob(t, 3, policies.RoundRobin())
	arrivals := []int{3, 3, 3, 1, 3, 2}
	var requests []*pml.Request
	for range arrivals {
		request, err := j.root.Irecv(pml.AnySource, 0, make([]byte, 8))
		require.NoError(t, err)
		requests = append(requests, request)
	}
	j.send(0, arrivals...)
	for i, request := range requests {
		assert.Equal(t, arrivals[i], j.must(request.Wait(j.ctx)).Source)
	}
	assert.Zero(t, j.figures().MaxBypass)
	assert.Zero(t, j.figures().MaxWait)
}

func TestAgeOrderedMakesEveryoneWaitForAFlood(t *testing.T) {
	j := newJob(t, 2, policies.AgeOrdered())
	for range 1000 {
		j.send(0, 2)
	}
	j.send(0, 1)
	for range 1000 {
		require.Equal(t, 2, j.recv(pml.AnySource, 0).Source)
		j.send(0, 2)
	}
	assert.Equal(t, 1, j.recv(pml.AnySource, 0).Source)
	assert.Equal(t, 1000, j.figures().MaxBypass)
}
