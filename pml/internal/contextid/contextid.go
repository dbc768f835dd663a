// Package contextid gives communicators the ids that name them on the wire, and
// keeps the packets that come for one before it exists here. It is a pure state machine.
//
// No rank finishes a creation before all have entered it, and none is given its id
// until then. So a packet with an unknown id is early only while this rank has a
// creation pending, and only if the id is newer than any that it had from the same
// leader when it last had none pending. Otherwise it is for a freed communicator.
package contextid

// An ID is the world rank that led a creation, and that rank's count of creations,
// so none is ever used twice. The colors of one split share an ID, since they never
// talk to each other.
type ID = uint64

// World is the ID of the world communicator, and so of no creation.
const World ID = 0

const leaderShift = 33

// A Registry is one rank's state. P is a packet. The zero Registry is ready to use.
type Registry[P any] struct {
	led, pending int
	settled      map[int]ID      // the newest, by leader, when pending was last 0
	recent       map[ID]struct{} // those learnt since
	early        []P
}

// Begin notes that this rank has entered a creation.
func (r *Registry[P]) Begin() { r.pending++ }

// New returns the ID of a creation that this rank leads.
func (r *Registry[P]) New(worldRank int) ID {
	r.led++
	return ID(worldRank)<<leaderShift | ID(r.led)
}

// Keep keeps a packet for a communicator that does not exist here, and reports
// whether it did: that is, whether the communicator may be yet to come.
func (r *Registry[P]) Keep(id ID, packet P) bool {
	if _, learnt := r.recent[id]; learnt || r.pending == 0 || id <= r.settled[int(id>>leaderShift)] {
		return false
	}
	r.early = append(r.early, packet)
	return true
}

// Finish ends a creation, with World if it failed. It returns every packet that was
// kept, in order, to be offered again.
func (r *Registry[P]) Finish(id ID) (early []P) {
	if r.recent == nil {
		r.recent, r.settled = map[ID]struct{}{}, map[int]ID{}
	}
	r.recent[id] = struct{}{}
	if r.pending--; r.pending == 0 {
		for id := range r.recent {
			leader := int(id >> leaderShift)
			r.settled[leader] = max(r.settled[leader], id)
		}
		clear(r.recent)
	}
	early, r.early = r.early, nil
	return early
}
