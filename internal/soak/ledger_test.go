package soak

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/fairmatch/fairmatch/pml"
)

// A pattern is the source and tag that a receive or probe asks for.
type pattern struct{ source, tag int }

var anything = pattern{pml.AnySource, pml.AnyTag}

// A ledger holds what a rank has yet to receive on a communicator, by source.
type ledger []stream

func (l ledger) open() bool {
	return slices.ContainsFunc(l, func(s stream) bool { return len(s) > 0 })
}

// strike removes the message that a receive got. It must be the first one from its
// source that fits the pattern, and whole. Receives are struck in the order posted.
func (l ledger) strike(p pattern, st pml.Status, buf []byte) error {
	if p.source != pml.AnySource && p.source != st.Source {
		return fmt.Errorf("%+v got %+v, from the wrong source", p, st)
	}
	due := l[st.Source]
	i := slices.IndexFunc(due, func(m message) bool { return p.tag == pml.AnyTag || p.tag == m.tag })
	switch {
	case i < 0:
		return fmt.Errorf("%+v got %+v, but no such message is due", p, st)
	case st.Tag != due[i].tag || st.Count != len(due[i].data):
		return fmt.Errorf("%+v got %+v, but tag %d with %d bytes is due first", p, st, due[i].tag, len(due[i].data))
	case !bytes.Equal(buf[:st.Count], due[i].data):
		return fmt.Errorf("%+v got %+v, with the wrong bytes", p, st)
	}
	copy(due[1:], due[:i]) // i is small, and the rest may be long
	l[st.Source] = due[1:]
	return nil
}
