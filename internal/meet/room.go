package meet

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/fairmatch/fairmatch/internal/absent"
)

// A room knows who has come, and decides the outcome. After a meeting that
// succeeds it is empty again, since ranks may run one program after another.
// A failure is final, so that latecomers learn of it too.
type room struct {
	size int

	mu           sync.Mutex
	guests       map[int]*guest
	failure      []byte
	wrongSecrets int
}

type guest struct {
	arrival
	decided chan struct{}
	answer  []byte // the outcome, once decided is closed
}

func (g *guest) decide(answer []byte) {
	g.answer = answer
	close(g.decided)
}

func (r *room) enter(a arrival) *guest {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := &guest{arrival: a, decided: make(chan struct{})}
	switch {
	case a.Version != version:
		g.decide(failure("the meeting point speaks version %d, and this rank %d: build both from one release of Fairmatch", version, a.Version))
	case a.Size != r.size || a.Rank < 0 || a.Rank >= r.size:
		g.decide(failure("the meeting point is for a job of %d ranks, not for rank %d of %d", r.size, a.Rank, a.Size))
	case r.failure != nil:
		g.decide(r.failure)
	case r.guests[a.Rank] != nil:
		g.decide(failure("another process has already joined as rank %d", a.Rank))
	default:
		r.guests[a.Rank] = g
		if len(r.guests) == r.size {
			r.succeed()
		}
	}
	return g
}

// leave returns g's outcome. If there is none yet, its place is free again, as
// for a rank that is restarted.
func (r *room) leave(g *guest) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g.answer == nil {
		delete(r.guests, g.Rank)
	}
	return g.answer
}

func (r *room) giveUp(g *guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.guests[g.Rank] != g {
		return
	}
	var missing []int
	for rank := range r.size {
		if r.guests[rank] == nil {
			missing = append(missing, rank)
		}
	}
	hint := ""
	if r.wrongSecrets > 0 {
		hint = fmt.Sprintf(" (connections refused for a wrong secret: %d)", r.wrongSecrets)
	}
	r.fail(failure("%v before rank %d stopped waiting%s", absent.Error(missing, r.size), g.Rank, hint))
}

func (r *room) exited(rank int, how string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.fail(failure("%v: it %s", absent.Error([]int{rank}, r.size), how))
	}
}

func (r *room) noteWrongSecret() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wrongSecrets++
}

func (r *room) succeed() {
	cards := make([]json.RawMessage, r.size)
	for rank, g := range r.guests {
		cards[rank] = g.Card
	}
	r.dismiss(encode(outcome[json.RawMessage]{Cards: cards}))
}

func (r *room) fail(answer []byte) {
	r.failure = answer
	r.dismiss(answer)
}

func (r *room) dismiss(answer []byte) {
	for _, g := range r.guests {
		g.decide(answer)
	}
	clear(r.guests)
}

func failure(format string, args ...any) []byte {
	return encode(outcome[json.RawMessage]{Error: fmt.Sprintf(format, args...)})
}

func encode(o outcome[json.RawMessage]) []byte {
	b, _ := json.Marshal(o) // the cards were parsed as JSON on arrival
	return b
}
