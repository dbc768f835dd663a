package supervise

// firstFailure returns the failure that started it all, given the exits in the order
// of their coming. That order is not enough: a rank's peers hear of its end before
// its parent does, and long before if it closes on its way out of a panic.
//
// So it follows what each rank knew back from the first failure to come. The trail
// may lead through ranks that succeeded.
func firstFailure(exits []exit) (first exit, failures int) {
	unseen := map[int]exit{}
	for _, e := range exits {
		if unseen[e.rank] = e; e.status != 0 {
			if failures++; failures == 1 {
				first = e
			}
		}
	}
	var origin func(e exit) (exit, bool)
	origin = func(e exit) (exit, bool) {
		delete(unseen, e.rank)
		for _, rank := range e.Saw {
			if earlier, ok := unseen[rank]; ok {
				if cause, found := origin(earlier); found {
					return cause, true
				}
			}
		}
		return e, e.status != 0 && !e.stopped
	}
	if failures > 0 {
		first, _ = origin(first)
	}
	return first, failures
}
