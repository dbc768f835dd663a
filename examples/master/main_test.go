package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output: 78498 primes below 1000000, from 8 workers
}

func TestAnyNumberOfWorkersAndTasks(t *testing.T) {
	for _, workers := range []int{1, 255} {
		for _, step := range []int64{1, 7, 5000} {
			primes, err := countPrimes(t.Context(), workers, 1000, step)
			require.NoError(t, err)
			require.EqualValues(t, 168, primes)
		}
	}
}

func TestAnEndedContextStopsEveryRank(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	_, err := countPrimes(ctx, 4, 1<<40, 1)
	require.ErrorIs(t, err, context.Canceled)
}
