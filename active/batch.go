package active

import (
	"encoding/binary"
	"math"
)

// A batch is one pml message: a row of sections, each a header and then one or
// more messages for one handler. The header holds the handler's number and the
// length of what follows.
type batch struct {
	bytes   []byte
	last    *handler // of the last section; nil if there is none
	section int      // where its messages start
}

const (
	headerBytes     = 8
	maxMessageBytes = math.MaxUint32

	// A batch is as large as pml sends eagerly, within these bounds. The upper
	// one limits how long a source keeps its turn.
	minBatchBytes, maxBatchBytes = 64, 16 << 10
)

// begin starts a section, whose messages are then appended to b.bytes.
func (b *batch) begin(h *handler, number uint32) {
	b.finish()
	b.bytes = binary.LittleEndian.AppendUint64(b.bytes, uint64(number))
	b.last, b.section = h, len(b.bytes)
}

// finish fills in the length of the last section.
func (b *batch) finish() {
	if b.last != nil {
		binary.LittleEndian.PutUint32(b.bytes[b.section-4:], uint32(len(b.bytes)-b.section))
	}
}

// nextSection splits the first section off the bytes of a batch.
func nextSection(bytes []byte) (number uint32, section, rest []byte) {
	number, length := binary.LittleEndian.Uint32(bytes), binary.LittleEndian.Uint32(bytes[4:])
	bytes = bytes[headerBytes:]
	return number, bytes[:length], bytes[length:]
}
