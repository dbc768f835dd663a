package exchange

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/fairmatch/fairmatch/internal/bootstrap/absent"
)

// A registry knows which ranks have registered, and decides the outcome. After an
// exchange that succeeds it is empty again, since ranks may run one program after
// another. A failure is final, so that later ranks learn of it too.
type registry struct {
	size int

	mu           sync.Mutex
	members      map[int]*member
	joined       map[int]*member // of the last success, if they stay
	exits        map[int]string
	failure      []byte
	wrongSecrets int
}

type member struct {
	registration
	decided chan struct{}
	answer  []byte // the outcome, once decided is closed
	roll    *roll  // once decided is closed, if the rank has joined and stays

	hungUp    chan struct{}
	departure Departure // once hungUp is closed
}

func (m *member) decide(answer []byte) {
	m.answer = answer
	close(m.decided)
}

func (r *registry) register(a registration) *member {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := &member{registration: a, decided: make(chan struct{}), hungUp: make(chan struct{})}
	switch {
	case a.Version != version:
		m.decide(failure("the meeting point speaks version %d, and this rank %d: build both from one release of Fairmatch", version, a.Version))
	case a.Size != r.size || a.Rank < 0 || a.Rank >= r.size:
		m.decide(failure("the meeting point is for a job of %d ranks, not for rank %d of %d", r.size, a.Rank, a.Size))
	case r.failure != nil:
		m.decide(r.failure)
	case r.members[a.Rank] != nil:
		m.decide(failure("another process has already joined as rank %d", a.Rank))
	default:
		r.members[a.Rank] = m
		if len(r.members) == r.size {
			r.succeed()
		}
	}
	return m
}

// leave returns m's outcome. If there is none yet, its place is free again, as
// for a rank that is restarted.
func (r *registry) leave(m *member) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.answer == nil {
		delete(r.members, m.Rank)
	}
	return m.answer
}

func (r *registry) giveUp(m *member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members[m.Rank] != m {
		return
	}
	var missing []int
	for rank := range r.size {
		if r.members[rank] == nil {
			missing = append(missing, rank)
		}
	}
	hint := ""
	if r.wrongSecrets > 0 {
		hint = fmt.Sprintf(" (connections refused for a wrong secret: %d)", r.wrongSecrets)
	}
	r.fail(failure("%v before rank %d stopped waiting%s", absent.Error(missing, r.size), m.Rank, hint))
}

func (r *registry) exited(rank int, how string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exits[rank] = how
	if r.failure == nil {
		r.fail(failure("%v: it %s", absent.Error([]int{rank}, r.size), how))
	}
}

func (r *registry) howExited(rank int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exits[rank]
}

func (r *registry) lastJoined(rank int) *member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.joined[rank]
}

// outOfDescriptors fails an exchange that is under way, and so frees some.
func (r *registry) outOfDescriptors() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil && len(r.members) > 0 {
		r.fail(failure("the meeting point needs a file descriptor for each of %d ranks, and its process has run out after %d: raise ulimit -n",
			r.size, len(r.members)))
	}
}

func (r *registry) noteWrongSecret() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wrongSecrets++
}

func (r *registry) succeed() {
	addrs := make([]json.RawMessage, r.size)
	roll := newRoll()
	clear(r.joined)
	for rank, m := range r.members {
		if addrs[rank] = m.Addr; m.Stay {
			m.roll, r.joined[rank] = roll, m
		}
	}
	r.answerAll(encode(outcome[json.RawMessage]{Addrs: addrs, Stay: true}))
}

func (r *registry) fail(answer []byte) {
	r.failure = answer
	r.answerAll(answer)
}

func (r *registry) answerAll(answer []byte) {
	for _, m := range r.members {
		m.decide(answer)
	}
	clear(r.members)
}

func failure(format string, args ...any) []byte {
	return encode(outcome[json.RawMessage]{Error: fmt.Sprintf(format, args...)})
}

func encode(o outcome[json.RawMessage]) []byte {
	b, _ := json.Marshal(o) // the addresses were parsed as JSON on arrival
	return b
}
