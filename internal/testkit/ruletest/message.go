package ruletest

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/fairmatch/fairmatch/pml"
)

// A size for each way that a message travels under the default limits.
const (
	inlineSize     = 12
	eagerSize      = 1000
	rendezvousSize = 20_000
	streamedSize   = pml.MaxPayload + 5000
)

const (
	maxID = 1 << 17
	// Multiplying by one of these undoes the other, modulo 2³².
	scramble, unscramble = 0x9e3779b1, 0x0e8b2f51
	// blank is what a buffer holds until a receive writes to it.
	blank = 0xee
)

var words = sync.OnceValue(func() (b []byte) {
	for i := uint32(0); len(b) < 4*maxID+2*streamedSize; i++ {
		b = binary.LittleEndian.AppendUint32(b, i*scramble)
	}
	return b
})

// content returns the bytes of message id, which must not be changed. They are
// a window on one table, so a test can have any number of them in flight.
func content(id, size int) []byte { return words()[4*id:][:size:size] }

// idOf returns the id of a message of 4 bytes or more, or -1 if it is damaged.
func idOf(b []byte) int {
	if len(b) < 4 {
		return -1
	}
	id := binary.LittleEndian.Uint32(b) * unscramble
	if id >= maxID || !bytes.Equal(b, content(int(id), len(b))) {
		return -1
	}
	return int(id)
}

func blanks(n int) []byte     { return bytes.Repeat([]byte{blank}, n) }
func untouched(b []byte) bool { return bytes.Count(b, []byte{blank}) == len(b) }

// A delivery is what a receive got.
type delivery struct{ source, tag, id int }

func deliveryOf(st pml.Status, buf []byte) delivery {
	return delivery{st.Source, st.Tag, idOf(buf[:st.Count])}
}

var (
	emptyStatus = pml.Status{Source: pml.AnySource, Tag: pml.AnyTag}
	nullStatus  = pml.Status{Source: pml.ProcNull, Tag: pml.AnyTag}
)
