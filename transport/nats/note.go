package nats

import (
	"crypto/rand"
	"time"
)

// A note is a message of the lobby, where ranks meet before the run begins.
//
//	rank                      rank 0
//	hello(to nobody)     ->
//	                     <-   wait(who is missing)
//	hello(to the run)    ->   again and again, until
//	                     <-   start, or abort(why)
//
// Each side believes only a note that repeats its own token, so no note of an
// earlier run counts.
type note struct {
	kind       noteKind
	rank, size int
	timeout    time.Duration
	from, to   token
	text       string
}

type noteKind uint8

const (
	helloNote noteKind = iota + 1
	byeNote            // the rank has given up waiting
	waitNote
	startNote
	abortNote
)

const (
	noteFields = 1 + 4 + 4 + 8 + 2*len(token{})
	maxText    = minMaxPayload - bodyOffset - noteFields - tagSize
)

// message returns the note, ready to be sealed.
func (n *note) message() []byte {
	var random nonce
	rand.Read(random[:])
	b := append(begin(nil, random), byte(n.kind))
	b = le.AppendUint32(le.AppendUint32(b, uint32(n.rank)), uint32(n.size))
	b = le.AppendUint64(b, uint64(n.timeout))
	b = append(append(b, n.from[:]...), n.to[:]...)
	return append(b, n.text[:min(len(n.text), maxText)]...)
}

func parseNote(body []byte) (n note, ok bool) {
	if len(body) < noteFields || len(body) > noteFields+maxText {
		return n, false
	}
	rank, size := le.Uint32(body[1:]), le.Uint32(body[5:])
	n = note{
		kind:    noteKind(body[0]),
		rank:    int(rank),
		size:    int(size),
		timeout: time.Duration(le.Uint64(body[9:])),
		from:    token(body[17:]),
		to:      token(body[29:]),
		text:    string(body[noteFields:]),
	}
	return n, rank < size && size <= maxSize && n.from != token{}
}
