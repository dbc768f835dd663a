package supervise

import (
	"bytes"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	readSize = 16 << 10
	// maxLine bounds the memory that one stream takes. A longer line is written
	// in pieces.
	maxLine = 1 << 20
)

// copyLines passes on what r gives in batches of whole lines, so that the lines
// of different ranks never mix. With no label it changes no byte. With one, it
// ends a line that r leaves open.
func copyLines(r io.Reader, label string, write func([]byte)) {
	var pending, labelled []byte
	for {
		pending = slices.Grow(pending, readSize)
		old := len(pending)
		n, err := r.Read(pending[old:cap(pending)])
		pending = pending[:old+n]

		ready := 0
		if last := bytes.LastIndexByte(pending[old:], '\n'); last >= 0 {
			ready = old + last + 1
		}
		if err != nil || len(pending)-ready >= maxLine {
			ready = len(pending)
		}
		if ready > 0 {
			lines := pending[:ready]
			if label != "" {
				labelled = appendLabelled(labelled[:0], label, lines)
				lines = labelled
			}
			write(lines)
			pending = pending[:copy(pending, pending[ready:])]
		}
		if err != nil {
			return
		}
	}
}

func appendLabelled(b []byte, label string, lines []byte) []byte {
	for line := range bytes.Lines(lines) {
		b = append(append(b, label...), line...)
	}
	if b[len(b)-1] != '\n' {
		b = append(b, '\n')
	}
	return b
}

// write keeps the first error for the end. The copy goes on, or the rank would
// block on its pipe.
func (s *supervisor) write(w io.Writer, lines []byte) {
	s.console.Lock()
	defer s.console.Unlock()
	if _, err := w.Write(lines); err != nil && s.writeErr == nil {
		s.writeErr = err
	}
}

// A pipe is the reading end of one of a rank's streams. A daemon that has left
// the rank's process group may hold the other end for ever, so after drain only
// lingerTime more is spent waiting for it. Time spent on a slow Stdout does not
// count, so nothing that is already in the pipe is lost.
type pipe struct {
	file     *os.File
	draining atomic.Bool
	waited   time.Duration
}

func (p *pipe) Read(b []byte) (int, error) {
	if p.draining.Load() {
		began := time.Now()
		defer func() { p.waited += time.Since(began) }()
		p.limit(lingerTime - p.waited)
	}
	return p.file.Read(b)
}

func (p *pipe) drain() {
	p.draining.Store(true)
	p.limit(lingerTime) // for a Read that is already waiting
}

// limit may fail: the pipe is closed, or on Windows has no deadlines, where no
// process can leave the rank's job object either.
func (p *pipe) limit(d time.Duration) { _ = p.file.SetReadDeadline(time.Now().Add(d)) }
