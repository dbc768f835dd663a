package ring

import (
	"sync/atomic"
	"unsafe"

	"github.com/fairmatch/fairmatch/internal/container/cacheline"
)

// A Writer is the writing end of a ring. It is for one goroutine at a time.
type Writer[H comparable] struct {
	end
	position uint64
	read     uint64 // as last seen
	corrupt  bool

	heardShort, heardLong uint64 // see Prepare
}

// NewWriter returns the writer of a block that is all zeros, and aligned to a word.
func NewWriter[H comparable](block []byte) Writer[H] { return Writer[H]{end: newEnd(block)} }

// Put writes a record, and reports whether there was room. The payload is no longer than
// MaxPayload. What the caller loads next is ordered after the record's publication.
func (w *Writer[H]) Put(label int, head H, payload []byte) bool {
	size := span(len(payload))
	if (w.position&w.mask+size > uint64(len(w.data)) || !w.hasRoom(size)) && !w.makeRoom(size) {
		return false
	}
	// The reader polls the first line, and would take it away between two visits. So
	// that is written last, in one go.
	at := w.at(w.position)
	body := unsafe.Slice((*byte)(unsafe.Add(at, overhead)), len(payload))
	description := uint64(label)<<labelShift | uint64(len(payload))
	if len(payload) > first {
		cacheline.Copy(body[first:], payload[first:])
		*(*[first]byte)(body) = [first]byte(payload)
	} else {
		copy(body, payload)
	}
	*(*H)(unsafe.Add(at, word)) = head
	w.publish(description, size)
	return true
}

// first is how much of a payload is in its record's first line.
const first = line - overhead

// Fits reports whether Put would now take a payload of this length.
func (w *Writer[H]) Fits(payload int) bool { return w.makeRoom(span(payload)) }

// makeRoom skips to the start of the ring, if the record would not fit before its end.
func (w *Writer[H]) makeRoom(size uint64) bool {
	var skipped uint64
	if rest := uint64(len(w.data)) - w.position&w.mask; size > rest {
		skipped = rest
	}
	if !w.hasRoom(skipped + size) {
		if read := w.control.read.Load(); read < w.read || read > w.position {
			w.corrupt = true
		} else {
			w.read = read
		}
		if !w.hasRoom(skipped + size) {
			return false
		}
	}
	if skipped > 0 {
		w.publish(skip, skipped)
	}
	return true
}

func (w *Writer[H]) publish(description, size uint64) {
	at := w.position
	w.position += size
	// An old payload may happen to look like the record after this one.
	if old := w.peek(w.position); old>>stampShift == stamp(w.position) {
		atomic.StoreUint64((*uint64)(w.at(w.position)), ^old)
	}
	atomic.StoreUint64((*uint64)(w.at(at)), stamp(at)<<stampShift|description)
}

// hasRoom keeps one line free, for publish to clear.
func (w *Writer[H]) hasRoom(size uint64) bool { return w.position+size-w.read <= w.mask }

// Err says why there will never be room, if that is so.
func (w *Writer[H]) Err() error {
	if w.corrupt {
		return ErrCorrupt
	}
	return nil
}

// AskForRoom makes [Reader.Done] say when there is more. Try Put again afterwards.
func (w *Writer[H]) AskForRoom() { w.control.wantsRoom.Store(1) }

// Vouch tells [Reader.Check] how much has been written.
func (w *Writer[H]) Vouch() { w.control.written.Store(w.position) }

// Refused reports whether the reader has called [Reader.Refuse].
func (w *Writer[H]) Refused() bool { return w.control.refused.Load() == refusal }
