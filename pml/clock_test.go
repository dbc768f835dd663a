package pml_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// unevenRanks returns, for each of n ranks, an inactive request that completes as it
// starts. Rank i has had 1,000 times i completions.
func unevenRanks(t *testing.T, n int) (requests []*pml.Request) {
	for rank, c := range jobtest.Local(t, n) {
		r := must(c.RecvInit(pml.ProcNull, 0, nil))
		for range 1000 * rank {
			require.NoError(t, r.Start())
			must(r.Wait(t.Context()))
		}
		requests = append(requests, r)
	}
	return requests
}

func waitAnyIndex(t *testing.T, requests ...*pml.Request) int {
	t.Helper()
	i, _, err := pml.WaitAny(t.Context(), requests...)
	require.NoError(t, err)
	return i
}

func TestABusyRanksRequestIsNotPassedOverForAQuietRanks(t *testing.T) {
	requests := unevenRanks(t, 3)
	require.NoError(t, pml.StartAll(requests...))
	served := make([]int, len(requests))
	for range 30 {
		i := waitAnyIndex(t, requests...)
		served[i]++
		require.NoError(t, requests[i].Start())
	}
	require.Equal(t, []int{10, 10, 10}, served)
}

func TestRequestsOfSeveralRanksComeInTheOrderOfCompletion(t *testing.T) {
	for name, collect := range map[string]func(context.Context, ...*pml.Request) ([]int, error){
		"WaitSome": pml.WaitSome,
		"WaitAny": func(_ context.Context, requests ...*pml.Request) (order []int, _ error) {
			for range requests {
				order = append(order, waitAnyIndex(t, requests...))
			}
			return order, nil
		},
	} {
		requests, random := unevenRanks(t, 5), rand.New(rand.NewPCG(1, 1))
		require.NoError(t, pml.StartAll(requests...))
		must(collect(t.Context(), requests...))
		for range 100 {
			order := random.Perm(len(requests))
			for _, i := range order {
				require.NoError(t, requests[i].Start())
			}
			require.Equal(t, order, must(collect(t.Context(), requests...)), name)
		}
	}
}

func TestListsThatShareARankStarveNoRequest(t *testing.T) {
	world, random := jobtest.Local(t, 4), rand.New(rand.NewPCG(1, 1))
	lists, passed := make([][]*pml.Request, 6), make([][2]int, 6)
	for i := range lists {
		for _, rank := range random.Perm(len(world))[:2] {
			lists[i] = append(lists[i], must(world[rank].RecvInit(pml.ProcNull, 0, nil)))
		}
		require.NoError(t, pml.StartAll(lists[i]...))
	}
	for range 5000 {
		for busy := world[random.IntN(len(world))]; random.IntN(10) > 0; {
			must(busy.Irecv(pml.ProcNull, 0, nil))
		}
		l := random.IntN(len(lists))
		i := waitAnyIndex(t, lists[l]...)
		require.NoError(t, lists[l][i].Start())
		passed[l][i] = 0
		passed[l][1-i]++
		require.LessOrEqual(t, passed[l][1-i], 1)
	}
}
