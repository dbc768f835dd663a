package policies

import (
	"math/bits"

	"github.com/fairmatch/fairmatch/internal/container/freelist"
)

// blockRanks is the span of a block. A job of this size never needs the tree,
// and a cursor in a larger one consults it once for this many ranks.
const blockRanks = 256

// A bitmap is a sparse set of ranks: its memory follows its members, not the
// highest rank.
type bitmap struct {
	recent *block          // the block last used; the only one until there is a tree
	blocks ordered[*block] // built when two blocks are first needed at once
	pool   *bitmapPool
}

// A bitmapPool keeps what a scheduler's bitmaps let go of, so that a pattern's
// memory follows the sources that wait now, not the most that ever did.
type bitmapPool struct {
	free   freelist.List[bitmap]
	blocks freelist.List[block]
	nodes  nodePool[*block]
}

// A block in the tree is never empty, unless it is the only one.
type block struct {
	base  uint
	words [blockRanks / 64]uint64
}

func (b *block) empty() bool { return b.words == [len(b.words)]uint64{} }

// from returns the block's first member at or after base+offset.
func (b *block) from(offset uint) (rank int, ok bool) {
	mask := ^uint64(0) << (offset % 64)
	for i := offset / 64; i < uint(len(b.words)); i++ {
		if word := b.words[i] & mask; word != 0 {
			return int(b.base+i*64) + bits.TrailingZeros64(word), true
		}
		mask = ^uint64(0)
	}
	return 0, false
}

func (m *bitmap) set(rank int) {
	r := uint(rank)
	if base := r &^ (blockRanks - 1); m.recent == nil || m.recent.base != base {
		m.recent = m.block(base)
	}
	m.recent.words[r%blockRanks/64] |= 1 << (r % 64)
}

// block finds or makes the block at base, which is not the recent one.
func (m *bitmap) block(base uint) *block {
	if m.recent == nil {
		return &block{base: base}
	}
	if m.blocks.tree == nil {
		m.blocks = m.pool.nodes.newOrdered()
		m.blocks.insert(uint64(m.recent.base), m.recent)
	}
	if b, ok := m.blocks.get(uint64(base)); ok {
		return b
	}
	b := m.pool.blocks.GetOrNew()
	b.base = base
	m.blocks.insert(uint64(base), b)
	m.dropRecentIfEmpty()
	return b
}

func (m *bitmap) clear(rank int) {
	r := uint(rank)
	if base := r &^ (blockRanks - 1); m.recent.base != base {
		m.recent, _ = m.blocks.get(uint64(base))
	}
	m.recent.words[r%blockRanks/64] &^= 1 << (r % 64)
	if m.several() {
		m.dropRecentIfEmpty()
	}
}

func (m *bitmap) several() bool { return m.blocks.tree != nil && m.blocks.len() > 1 }

func (m *bitmap) dropRecentIfEmpty() {
	if m.recent.empty() {
		m.blocks.delete(uint64(m.recent.base))
		m.pool.blocks.Put(m.recent, freeLimit)
		m.recent = m.blocks.first()
	}
}

func (m *bitmap) from(rank uint) int {
	base := rank &^ (blockRanks - 1)
	if m.recent.base != base && m.several() {
		m.recent = m.blocks.from(uint64(base))
	}
	if m.recent.base == base {
		if next, ok := m.recent.from(rank - base); ok {
			return next
		}
		if m.several() {
			m.recent = m.blocks.from(uint64(base) + blockRanks)
		}
	}
	next, _ := m.recent.from(0)
	return next
}
