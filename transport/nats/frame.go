package nats

// A frame is one NATS message from a rank to a peer: the next part of the byte
// stream to that peer, if any, and news of the stream from it.
type frame struct {
	src    int
	serial uint64 // rises with each frame that src sends; with src, the nonce
	flags  flags

	pass   uint32 // 1, and one more for each time that src has gone back to resend
	offset uint64 // of data in the stream

	gap      uint32 // the last of the peer's passes in which src missed a frame
	received uint64 // bytes of the peer's stream that src has
	consumed uint64 // how many of those have left src's window

	data []byte
}

type flags uint8

const (
	ackRequestFlag flags = 1 << iota // answer at once
	finFlag                          // src is closing, and its stream ends with this frame
	finAckFlag                       // src has all of the peer's stream, and its end
	rejectFlag                       // src has given the peer up, and the data says why
)

const (
	frameFields   = 1 + 4 + 8 + 4 + 8 + 8
	frameOverhead = bodyOffset + frameFields + tagSize
)

// begin writes all but the data into b's memory, as the start of a message.
func (f *frame) begin(b []byte) []byte {
	var n nonce
	le.PutUint32(n[:], uint32(f.src))
	le.PutUint64(n[4:], f.serial)
	b = append(begin(b, n), byte(f.flags))
	b = le.AppendUint64(le.AppendUint32(b, f.pass), f.offset)
	return le.AppendUint64(le.AppendUint64(le.AppendUint32(b, f.gap), f.received), f.consumed)
}

// parseFrame reads an opened message. The frame's data is part of body.
func parseFrame(n nonce, body []byte, size int) (f frame, ok bool) {
	if len(body) < frameFields || le.Uint32(n[:]) >= uint32(size) {
		return f, false
	}
	return frame{
		src:      int(le.Uint32(n[:])),
		serial:   le.Uint64(n[4:]),
		flags:    flags(body[0]),
		pass:     le.Uint32(body[1:]),
		offset:   le.Uint64(body[5:]),
		gap:      le.Uint32(body[13:]),
		received: le.Uint64(body[17:]),
		consumed: le.Uint64(body[25:]),
		data:     body[frameFields:],
	}, true
}
