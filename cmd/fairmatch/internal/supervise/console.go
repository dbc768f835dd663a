package supervise

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

// holdTime is how long other output waits for the end of an open line, except at a terminal.
const holdTime = time.Second

// A stream is one rank's standard output or error, or the supervisor's own words.
type stream struct {
	to       io.Writer
	label    string
	terminal bool // to is one
}

// A console takes the streams' writes one at a time, and keeps their lines apart.
type console struct {
	mu  sync.Mutex
	err error // the first, kept for the end: copies go on, or ranks would block

	open     *stream       // whose line has been begun, if any
	finished chan struct{} // closed when that line is no longer open
	holdEnd  time.Time
	labelled []byte
}

// write passes text on. With no label it changes no byte.
func (c *console) write(s *stream, text []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.open != nil && c.open != s && !c.open.terminal && time.Now().Before(c.holdEnd) {
		finished, wait := c.finished, time.Until(c.holdEnd)
		c.mu.Unlock()
		select {
		case <-finished:
		case <-time.After(wait):
		}
		c.mu.Lock()
	}
	if c.open != s {
		c.endLine()
	}

	ended := text[len(text)-1] == '\n'
	if s.label != "" {
		c.labelled = appendLabelled(c.labelled[:0], s.label, text, c.open == s)
		text = c.labelled
	}
	c.put(s.to, text)
	if ended {
		c.forgetLine()
	} else if c.open == nil {
		c.open, c.finished, c.holdEnd = s, make(chan struct{}), time.Now().Add(holdTime)
	}
}

func appendLabelled(b []byte, label string, text []byte, continued bool) []byte {
	for line := range bytes.Lines(text) {
		if !continued {
			b = append(b, label...)
		}
		b, continued = append(b, line...), false
	}
	return b
}

// close ends the line that s leaves open.
func (c *console) close(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == s {
		c.endLine()
	}
}

// entered says that the user has typed a line, whose echo has ended any prompt.
func (c *console) entered() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open != nil && c.open.terminal {
		c.forgetLine()
	}
}

func (c *console) endLine() {
	if c.open != nil && c.open.label != "" {
		c.put(c.open.to, []byte("\n"))
	}
	c.forgetLine()
}

func (c *console) forgetLine() {
	if c.open != nil {
		close(c.finished)
		c.open = nil
	}
}

func (c *console) put(w io.Writer, text []byte) {
	if _, err := w.Write(text); err != nil && c.err == nil {
		c.err = err
	}
}

func (c *console) say(w io.Writer, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLine()
	fmt.Fprintf(w, "fairmatch: "+format+"\n", args...)
}
