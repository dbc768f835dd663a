package pml

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/internal/inspect"
)

// logPeriod is how often a rank with a logger looks for something to say.
const logPeriod = time.Second

// WithLogger has each rank log rare events, with its world rank as "rank":
//
//   - "peer lost", when it learns that a peer has failed;
//   - "backpressure", when flow control has held sends to a peer at two looks in a row, and
//     "backpressure ended";
//   - "sender passed over", when a message has been, more than ten times for each rank of its
//     communicator. That is said once for as long as it stays true of the sender.
//
// A goroutine looks for these once a second until the rank closes, so they cost the program's
// calls nothing. The handler runs there, with no lock held. A nil logger is none.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger = logger }
}

// A rankLog remembers what it has said.
type rankLog struct {
	ep     *Endpoint
	logger *slog.Logger

	lost    map[int]bool
	held    map[int]int // for so many looks in a row, by world rank
	starved map[sender]bool
}

type sender struct {
	comm   *Comm
	source int
}

type event struct {
	level   slog.Level
	message string
	attrs   []any
}

func (ep *Endpoint) startLog(logger *slog.Logger) {
	l := &rankLog{ep: ep, logger: logger.With("rank", ep.rank), lost: map[int]bool{}}
	departs, closed, closeRank := make(chan struct{}, 1), make(chan struct{}), ep.close
	ep.mu.Lock()
	ep.sight.departs = departs
	ep.mu.Unlock()

	var looking sync.WaitGroup
	looking.Go(func() {
		ticker := time.NewTicker(logPeriod)
		defer ticker.Stop()
		for {
			select {
			case <-departs:
				l.write(l.losses)
			case <-ticker.C:
				l.write(l.losses, l.backpressure, l.passedOver)
			case <-closed:
				l.write(l.losses)
				return
			}
		}
	})
	ep.close = sync.OnceValue(func() error {
		defer looking.Wait()
		defer close(closed)
		return closeRank()
	})
}

// noteDeparture never blocks.
func (s *rankSight) noteDeparture() {
	select {
	case s.departs <- struct{}{}:
	default:
	}
}

func (l *rankLog) write(looks ...func() []event) {
	var events []event
	l.ep.mu.Lock()
	for _, look := range looks {
		events = append(events, look()...)
	}
	l.ep.mu.Unlock()
	for _, e := range events {
		l.logger.Log(context.Background(), e.level, e.message, e.attrs...)
	}
}

func (l *rankLog) losses() (events []event) {
	for rank, cause := range l.ep.departed {
		if cause != nil && !l.lost[rank] {
			l.lost[rank] = true
			events = append(events, event{slog.LevelError, "peer lost", []any{"peer", rank, "cause", cause}})
		}
	}
	return events
}

func (l *rankLog) backpressure() (events []event) {
	const told = 2
	sends := map[int]int{}
	for lane := range l.ep.allLanes {
		if lane.held > 0 {
			sends[lane.peer.rank] += lane.held
		}
	}
	for rank, looks := range l.held {
		if sends[rank] == 0 && looks >= told {
			events = append(events, event{slog.LevelInfo, "backpressure ended", []any{"peer", rank}})
		}
	}
	held := map[int]int{}
	for rank, n := range sends {
		if held[rank] = l.held[rank] + 1; held[rank] == told {
			events = append(events, event{slog.LevelWarn, "backpressure", []any{"peer", rank, "held", n}})
		}
	}
	l.held = held
	return events
}

func (l *rankLog) passedOver() (events []event) {
	starved := map[sender]bool{}
	for _, c := range l.ep.allComms() {
		for b := range engines.Of(c.engine).Backlogs() {
			if s := (sender{c, b.Source}); b.Bypass > inspect.BypassLimit(c.size) {
				if starved[s] = true; !l.starved[s] {
					events = append(events, event{slog.LevelWarn, "sender passed over", []any{
						"peer", c.worldRank(b.Source), "comm", c.identity(), "name", c.sight.name, "policy", c.policyName(), "times", b.Bypass,
					}})
				}
			}
		}
	}
	l.starved = starved
	return events
}
