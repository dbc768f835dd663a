package main

import (
	"fmt"
	"testing"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies/policytest"
)

func TestWaitInLine(t *testing.T) {
	policytest.Check(t, waitInLine{}, policytest.Promises{
		MaxBypass:                 func(senders int) int { return senders - 1 },
		Shares:                    &policytest.Shares{},
		ProbesAgreeAcrossArrivals: true,
	})
}

func BenchmarkWaitInLine(b *testing.B) { policytest.Benchmark(b, waitInLine{}) }

func Example() {
	main()
	// Output:
	// sent by     [3 3 3 3 1 1 2]
	// served from [3 1 2 3 1 3 3]
}

// keepYourPlace is waitInLine with a mistake: Replace does nothing.
type keepYourPlace struct{}

func (keepYourPlace) String() string                  { return "keep-your-place" }
func (p keepYourPlace) NewScheduler() match.Scheduler { return p }
func (keepYourPlace) Open(tag int) match.Chooser      { return stuckLine{waitInLine{}.Open(tag)} }

type stuckLine struct{ match.Chooser }

func (stuckLine) Replace(_, _ match.Candidate) {}

func Example_mistake() {
	fmt.Println(policytest.Verify(keepYourPlace{}, policytest.Promises{
		MaxBypass: func(senders int) int { return senders - 1 },
	}))
	// Output:
	// policy keep-your-place breaks its bound on being passed over (seed 1):
	//    1. source 0 sends with tag 0
	//       repeat 2 times:
	//    2.     source 1 sends with tag 0
	//       repeat 23 times:
	//    3.     receive from any source, tag 0; the sender sends another  -> 0, 1, 1, 1, 1, 1, ..., 1, 1
	// A message from source 0 was passed over 22 times for tag 0, and still waits.
	// With 2 senders the bound is 1.
}
