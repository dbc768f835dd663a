package nats

import "sync"

const blockSize = 16 << 10

type block = [blockSize]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// A backlog is the part of a stream that its receiver has yet to acknowledge.
// It holds no memory when it is empty.
type backlog struct {
	start, end uint64 // offsets in the stream
	blocks     []*block
	base       uint64 // the offset at which blocks[0] begins
}

func (b *backlog) empty() bool { return b.start == b.end }

func (b *backlog) write(p []byte) {
	for len(p) > 0 {
		at := b.end - b.base
		if at == uint64(len(b.blocks))*blockSize {
			b.blocks = append(b.blocks, blocks.Get().(*block))
		}
		n := copy(b.blocks[at/blockSize][at%blockSize:], p)
		b.end += uint64(n)
		p = p[n:]
	}
}

// appendTo appends the n bytes at offset, which must all be in the backlog.
func (b *backlog) appendTo(dst []byte, offset uint64, n int) []byte {
	for at := offset - b.base; n > 0; {
		part := b.blocks[at/blockSize][at%blockSize:]
		part = part[:min(n, len(part))]
		dst = append(dst, part...)
		at += uint64(len(part))
		n -= len(part)
	}
	return dst
}

// release forgets all before offset, which must be from start to end.
func (b *backlog) release(offset uint64) {
	b.start = offset
	spent := int((offset - b.base) / blockSize)
	b.base += uint64(spent) * blockSize
	if b.empty() {
		spent, b.base = len(b.blocks), offset
	}
	for i, blk := range b.blocks[:spent] {
		blocks.Put(blk)
		b.blocks[i] = nil
	}
	if spent == len(b.blocks) {
		b.blocks = b.blocks[:0] // so the next write allocates nothing
	} else {
		b.blocks = b.blocks[spent:]
	}
}
