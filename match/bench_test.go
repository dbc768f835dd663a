package match_test

import (
	"testing"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

func BenchmarkArriveThenPost(b *testing.B) {
	e := match.New[int, int](policies.RoundRobin())
	for range b.N {
		_, _, _ = e.Arrive(match.Envelope{Source: 0, Tag: 2, Size: 8}, 1)
		_, _, _, _ = e.Post(0, 2, 1)
	}
}

func BenchmarkPostThenArrive(b *testing.B) {
	e := match.New[int, int](policies.RoundRobin())
	for range b.N {
		_, _, _, _ = e.Post(0, 2, 1)
		_, _, _ = e.Arrive(match.Envelope{Source: 0, Tag: 2, Size: 8}, 1)
	}
}
