package pml

import "errors"

// A fault is why a collective failed, in a form that fits in a header: 0 for
// none, mismatch, or a departure.
type fault int

const mismatch fault = 1

func departureFault(rank int, cause error) fault {
	if cause != nil {
		return fault(2*rank + 3)
	}
	return fault(2*rank + 2)
}

func (c *Comm) faultError(f fault) error {
	rank := int(f)/2 - 1
	if rank < 0 || rank >= c.size {
		return errors.New("the ranks made different collective calls: all must make the same ones, in the same order")
	}
	cause, known := c.ep.departed[c.worldRank(rank)]
	if !known && f%2 == 1 {
		cause = errors.New("another rank lost contact with it")
	}
	return &PeerError{Rank: rank, Err: cause}
}
