package active

import "time"

// Termination is detected by counting, as in Mattern's four-counter method.
//
// Once its program has returned, each rank takes part in waves, which sum over
// the tree how many batches have been sent and handled. Take a moment between
// two waves. Both counts only grow, so
//
//	handled in the first <= handled then <= sent then <= sent in the second
//
// If the two ends are equal, every batch had been handled at that moment, and
// every program had returned. Nothing was left that could send.

// counts are of batches.
type counts struct{ Sent, Handled uint64 }

// stallPause keeps waves from spinning while the only work is on a slow link.
const stallPause = 500 * time.Microsecond

func (r *run) awaitTermination() error {
	var last *counts
	for {
		sum, err := r.gather()
		if err != nil {
			return err
		}
		var decision control
		switch parent := r.tree.parent; {
		case parent != nil:
			r.tree.send(control{Counts: sum}, parent)
			if decision, err = r.recvControl(parent); err != nil {
				return err
			}
		case last != nil && last.Handled == sum.Sent:
			decision.Finished = true
		case last != nil && *last == sum:
			time.Sleep(stallPause)
		}
		if decision.Finished {
			return nil
		}
		last = &sum
		r.tree.send(decision, r.tree.children...)
	}
}

// gather returns the counts of this rank and those below it. It holds up the
// wave while there is work here, which is only to save waves.
func (r *run) gather() (sum counts, err error) {
	for _, child := range r.tree.children {
		n, err := r.recvControl(child)
		if err != nil {
			return sum, err
		}
		sum = sum.plus(n.Counts)
	}
	r.enter("waiting for its handlers")
	select {
	case r.busy <- struct{}{}:
		<-r.busy
	case <-r.ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported = r.counts
	return sum.plus(r.counts), r.ctx.Err()
}

func (c counts) plus(d counts) counts { return counts{c.Sent + d.Sent, c.Handled + d.Handled} }
