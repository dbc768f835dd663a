package policytest_test

import (
	"fmt"

	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

// In a test, call Check with the same arguments.
func ExampleVerify() {
	promises := policytest.Promises{MaxBypass: func(senders int) int { return senders - 1 }}
	fmt.Println(policytest.Verify(policies.RoundRobin(), promises))
	fmt.Println(policytest.Verify(policies.LowestRank(), promises))
	// Output:
	// <nil>
	// policy lowest-rank breaks its bound on being passed over (seed 1):
	//    1. source 0 sends with tag 0
	//    2. source 1 sends with tag 0
	//       repeat 22 times:
	//    3.     receive from any source, tag 0; the sender sends another  -> 0 each time
	// A message from source 1 was passed over 22 times for tag 0, and still waits.
	// With 2 senders the bound is 1.
}

func ExamplePromises_noRankFavoured() {
	promises := policytest.Promises{NoRankFavoured: true}
	fmt.Println(policytest.Verify(policies.RoundRobinFromZero(), promises, policytest.WithPrograms(10)))
	// Output:
	// policy round-robin-from-zero favours some ranks (seed 1):
	//    1. source 0 sends with tag 0
	//    2. source 1 sends with tag 0
	//       repeat 2 times:
	//    3.     receive from any source, tag 0  -> 0, 1
	//    4. source 1 sends with tag 0
	//    5. source 0 sends with tag 0
	//       repeat 2 times:
	//    6.     receive from any source, tag 0  -> 0, 1
	// Over 10,000 such bursts, the rest in random order, the mean place was 1.00 for source 0, 2.00 for source 1.
	// With 2 senders each should be within 3% of 1.5.
}
