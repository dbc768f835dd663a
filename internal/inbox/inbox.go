// Package inbox is the contract between pml and memory that packets wait in, which the
// rank reads under its own lock. That costs less than a call of Receiver.Deliver for each
// packet, and lets every choice among sources see all that has come.
//
// H is pml.Header, which this package cannot name.
package inbox

// An Inbox holds packets for one rank.
type Inbox[H any] interface {
	// Ready reports whether Drain has anything to do. It needs no lock.
	Ready() bool
	// Drain gives a sink what has come. The rank's lock is held. It may stop at a long
	// packet, unless all is set, as it is for a probe or a choice among sources.
	Drain(to Sink[H], all bool)
}

// A Sink is the part of pml.Receiver that an inbox calls.
type Sink[H any] interface {
	Deliver(src int, h H, payload []byte) error
	Left(peer int, cause error)
}

// A Poller is a pml.Poller.
type Poller interface {
	Poll()
	Rest()
}

// A Host is pml's Receiver, as a transport over shared memory sees it.
type Host[H any] interface {
	// Adopt makes the rank drain s at every call, and poll others in place of the transport.
	// That may be nil. The transport calls drain, which takes the rank's lock, when
	// nobody is watching.
	Adopt(s Shared[H], others Poller) (drain func())
}

// Shared is the inbox of a process, and what else follows from sharing a host. Its
// methods are safe for goroutines, and only Drain calls back.
type Shared[H any] interface {
	Inbox[H]

	// Reaches reports whether a rank's packets come by this inbox.
	Reaches(rank int) bool
	// Heard reports whether any have, drained or not. If so, Drain will report its departure.
	Heard(rank int) bool
	// BeforeLeft has Drain call f before each Left. It must come before the first Drain.
	BeforeLeft(f func(peer int))

	// Watch says that a goroutine is calling Ready, so that senders need wake nobody.
	Watch()
	// Rest says that a goroutine will sleep until a packet wakes it.
	Rest()
	// Nudge wakes a peer that this rank is about to sleep for, in case that has stopped
	// watching without a Rest.
	Nudge(rank int)

	// Attend counts the goroutines that spin for a send, each on a core of its own. Attended
	// reports whether a peer has any, so that it would stream a message of this size at once. It
	// allows a moment for one that has only just sent the RTS.
	Attend(change int)
	Attended(rank, size int) bool

	// Offer fills offer, which has OfferSize bytes, with what lets a peer fetch data. That
	// holds until Recall, which ends every offer made so far.
	Offer(offer, data []byte)
	Recall()
	// Fetch copies what a peer has offered, from offset on, with a single copy. If it fails, it
	// may have written anything to buf.
	Fetch(rank int, offer [OfferSize]byte, offset int, buf []byte) bool
}

const (
	// OfferSize is the length of an offer, which travels as the payload of an RTS.
	OfferSize = 12
	// BlockSize is the largest payload that shared memory carries in one piece.
	BlockSize = 16 << 10
)
