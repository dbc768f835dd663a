package policies

import (
	"fmt"

	"github.com/fairmatch/fairmatch/match"
)

// Adjustable is [Weighted], with a function that changes a rank's weight while
// the policy is in use. Any goroutine may call it, and it never blocks. It changes
// the weight on every communicator that was given this policy or has inherited it,
// but in no other process.
//
// A change reaches a source when its next message for a pattern is taken. The turn
// in hand then grows or shrinks by the difference, and from there on Weighted's
// promise holds with the new weight.
//
// Only the ranks that shares.Weights lists can change, so list each that may need
// to, with 1 if need be. That is how a rank that does not exist is refused when
// the communicator is made. setWeight numbers the ranks as shares does, however a
// Split has renumbered them since. An error means that nothing has changed.
func Adjustable(shares Shares) (policy match.Policy, setWeight func(rank, weight int) error) {
	p, err := newWeighted("adjustable", shares)
	if err != nil {
		return misconfigured{p.name, err}, func(_, _ int) error { return err }
	}
	p.adjustable = true
	return p, func(rank, weight int) error {
		if p.weights[rank] == nil {
			return fmt.Errorf("rank %d has no weight to change: list it in Shares.Weights", rank)
		}
		if err := checkWeight(rank, weight); err != nil {
			return err
		}
		p.weights[rank].Store(uint32(weight))
		return nil
	}
}
