package supervise

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const (
	readSize = 16 << 10
	// maxLine bounds the memory that one stream takes. A longer line is written
	// in pieces.
	maxLine = 1 << 20

	// promptTime is how long an open line must wait before it is taken for a prompt.
	promptTime = 50 * time.Millisecond
	// blockSize divides what C's stdio writes when its buffer is full, which ends anywhere.
	blockSize = 4096
)

// A source is a rank's output.
type source interface {
	// read may give up with errPrompt, if a line is open and nothing comes.
	read(b []byte, open bool) (int, error)
}

var errPrompt = errors.New("the open line is a prompt")

// copyLines passes on what r gives in batches of whole lines, so that the lines
// of different ranks never mix. It leaves a line open only for a prompt, or at the end.
func copyLines(r source, write func([]byte)) {
	var pending []byte
	for open := false; ; {
		pending = slices.Grow(pending, readSize)
		old := len(pending)
		n, err := r.read(pending[old:cap(pending)], open)
		pending = pending[:old+n]

		ready := 0
		if last := bytes.LastIndexByte(pending[old:], '\n'); last >= 0 {
			ready = old + last + 1
		}
		if err != nil || len(pending)-ready >= maxLine {
			ready = len(pending)
		}
		if ready > 0 {
			write(pending[:ready])
			pending = pending[:copy(pending, pending[ready:])]
		}
		if err != nil && !errors.Is(err, errPrompt) {
			return
		}
		open = len(pending) > 0 && n%blockSize != 0
	}
}

// A pipe is the reading end of one of a rank's streams. A daemon that has left
// the rank's process group may hold the other end for ever, so after drain only
// lingerTime more is spent waiting for it. Time spent on a slow Stdout does not
// count, so nothing that is already in the pipe is lost.
//
// Setting a deadline may fail: the pipe is closed, or on Windows has no deadlines,
// where no process can leave the rank's job object either.
type pipe struct {
	file    *os.File
	prompts bool // someone may be waiting for a line that is left open

	promptDue time.Time // zero unless a line is open
	draining  atomic.Bool
	waited    time.Duration
}

func (p *pipe) read(b []byte, open bool) (int, error) {
	if !open || !p.prompts {
		p.promptDue = time.Time{}
	} else if p.promptDue.IsZero() {
		p.promptDue = time.Now().Add(promptTime)
	}
	_ = p.file.SetReadDeadline(p.promptDue)
	if !p.draining.Load() {
		n, err := p.file.Read(b)
		if bytes.IndexByte(b[:n], '\n') >= 0 {
			p.promptDue = time.Time{}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if !p.draining.Load() {
			return 0, errPrompt
		}
	}
	for { // since drain's own deadline may yet replace this one
		began := time.Now()
		_ = p.file.SetReadDeadline(began.Add(lingerTime - p.waited))
		n, err := p.file.Read(b)
		if p.waited += time.Since(began); p.waited >= lingerTime || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

func (p *pipe) drain() {
	p.draining.Store(true)
	_ = p.file.SetReadDeadline(time.Now()) // for a read that is already waiting
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// mayAnswer reports whether what is on stdin can depend on a prompt.
func mayAnswer(stdin *os.File) bool {
	info, err := stdin.Stat()
	return err == nil && (info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 || isTerminal(stdin))
}

func isFile(w io.Writer) bool {
	f, _ := w.(*os.File)
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}
