package pml

import (
	"cmp"
	"slices"

	"github.com/fairmatch/fairmatch/internal/container/table"
)

// collectWaits keeps a communicator's [CollectionFigures]. It counts requests and
// refers to none, since a program may drop one that it will never collect.
type collectWaits struct {
	collected int // messages, by whatever call
	sources   table.Table[sourceWaits]
	recent    *sourceWaits // the one last looked up
}

type sourceWaits struct {
	CollectionFigures
	since int // collectWaits.collected when the present wait began
}

// match notes that a receive or a blocked matched probe has taken a message.
func (w *collectWaits) match(o *op, source int) {
	if o.requested {
		w.begin(o, source)
	} else {
		w.collected++
	}
}

func (w *collectWaits) begin(o *op, source int) {
	s := w.recent
	if s == nil || s.Source != source {
		if s = w.sources.Get(uint64(source)); s == nil {
			s = w.sources.Insert(uint64(source))
			s.Source = source
		}
		w.recent = s
	}
	if s.Uncollected == 0 {
		s.since = w.collected
	}
	s.Uncollected++
	o.source = s
}

func (w *collectWaits) collect(o *op) {
	s := o.source
	s.MaxCollectWait = max(s.MaxCollectWait, w.collected-s.since)
	s.Uncollected--
	w.collected++
	s.since, o.source = w.collected, nil
}

func (w *collectWaits) figures() (highest int, all []CollectionFigures) {
	for s := range w.sources.Values() {
		f := s.CollectionFigures
		if f.Uncollected > 0 {
			f.MaxCollectWait = max(f.MaxCollectWait, w.collected-s.since)
		}
		highest, all = max(highest, f.MaxCollectWait), append(all, f)
	}
	slices.SortFunc(all, func(a, b CollectionFigures) int { return cmp.Compare(a.Source, b.Source) })
	return highest, all
}
