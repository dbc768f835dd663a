package pml_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/coll"
	"github.com/fairmatch/fairmatch/internal/inbox"
	"github.com/fairmatch/fairmatch/internal/schedule"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/pml/internal/agreement"
	"github.com/fairmatch/fairmatch/pml/internal/wire"
)

// A scene is a stepped network that writes down the packets of collective calls, and how each call
// ends. Ranks in it are the world's. The tree of three ranks is the chain 1-0-2, and that of four 1-0-2-3.
type scene struct {
	*steppedNetwork
	t        *testing.T
	children []*pml.Comm // by rank: the last that it has begun to create
	attended []bool      // by rank: whether it has offered to stream
	nudged   []bool      // by rank: whether another has asked it to move a long message
	draining bool        // a rank that waits takes its own packets

	lines     []string
	calls     []sceneCall
	left      map[int]bool
	allowed   map[[2]int]int   // the packets that a held link may still deliver
	parted    map[[2]int]error // and why
	met, told map[[2]int]bool  // as a transport may, it reports the loss only of a link that was used
}

type sceneCall struct {
	rank    int
	name    string
	request *pml.Request
	result  chan error // of a blocking call
}

// In a scene, a message of sceneEager bytes is short, and one of sceneLong is long.
const sceneEager, sceneLong = 32, 33

// inScene runs a test, after which every call must have ended and left nothing behind.
func inScene(t *testing.T, n int, test func(s *scene, c []*pml.Comm)) {
	playScene(t, n, func(_ *scene, r *steppedRank) pml.Transport { return r }, test)
}

// inSharedScene is inScene for ranks that can fetch from each other's memory.
func inSharedScene(t *testing.T, n int, test func(s *scene, c []*pml.Comm)) {
	playScene(t, n, func(s *scene, r *steppedRank) pml.Transport { return &sharingRank{steppedRank: r, scene: s} }, test)
}

func playScene(t *testing.T, n int, transport func(*scene, *steppedRank) pml.Transport, test func(*scene, []*pml.Comm)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{
			steppedNetwork: &steppedNetwork{queues: map[[2]int][]packet{}}, t: t,
			children: make([]*pml.Comm, n), attended: make([]bool, n), nudged: make([]bool, n), left: map[int]bool{},
			allowed: map[[2]int]int{}, parted: map[[2]int]error{}, met: map[[2]int]bool{}, told: map[[2]int]bool{},
		}
		var transports []pml.Transport
		for rank := range n {
			s.ranks = append(s.ranks, &steppedRank{net: s.steppedNetwork, rank: rank})
			transports = append(transports, transport(s, s.ranks[rank]))
		}
		s.comms = jobOn(t, transports, pml.WithLimits(pml.Limits{EagerBytes: sceneEager}))
		test(s, s.comms)
		s.release()
		s.skip()
		assert.Empty(t, s.calls)
		for rank, c := range s.comms {
			if !s.left[rank] {
				assert.Empty(t, pml.Leftovers(c), "rank %d", rank)
			}
		}
	})
}

func (s *scene) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

// expect delivers all that it can, and checks what has happened since the last time.
func (s *scene) expect(lines string) {
	s.t.Helper()
	want := strings.TrimSpace(strings.ReplaceAll(lines, "\t", ""))
	require.Equal(s.t, want, strings.Join(s.skip(), "\n"))
}

// skip is expect without the check.
func (s *scene) skip() (lines []string) {
	s.noteEnds()
	s.run(s.deliver)
	lines, s.lines = s.lines, nil
	return lines
}

func (s *scene) deliver(src, dst int) bool {
	link := [2]int{src, dst}
	allowed, held := s.allowed[link]
	if held && allowed == 0 {
		return false
	}
	cause, parted := s.parted[link]
	switch p, ok := s.take(src, dst); {
	case ok:
		if s.met[link], s.met[[2]int{dst, src}] = true, true; s.left[dst] || cause != nil {
			break
		}
		if text := describePacket(p); text != "" {
			if s.note("%d→%d %s", src, dst, text); held {
				s.allowed[link]--
			}
		}
		assert.NoError(s.t, s.ranks[dst].Deliver(src, p.header, p.payload))
	case parted && s.met[link] && !s.told[link] && !s.left[dst]:
		s.told[link] = true
		s.note("%d loses %d", dst, src)
		s.ranks[dst].Left(src, cause)
	default:
		return false
	}
	s.noteEnds()
	return true
}

func (s *scene) noteEnds() {
	synctest.Wait()
	s.calls = slices.DeleteFunc(s.calls, func(k sceneCall) bool {
		var err error
		if k.request != nil {
			if _, completed, _ := k.request.Progress(); !completed {
				return false
			}
			_, _, err = k.request.Test()
		} else if len(k.result) == 0 {
			return false
		} else {
			err = <-k.result
		}
		if !s.left[k.rank] {
			s.noteEnd(k.rank, k.name, err)
		}
		return true
	})
}

func (s *scene) noteEnd(rank int, name string, err error) {
	if err == nil {
		s.note("rank %d: %s ok", rank, name)
	} else {
		s.note("rank %d: %s", rank, strings.TrimSuffix(err.Error(), "; all must make the same ones, in the same order"))
	}
}

// A move is a call that does not block.
type move struct {
	name  string
	start func(c *pml.Comm) (*pml.Request, error)
}

var aBarrier = move{"barrier", (*pml.Comm).Ibarrier}

func sevens(n int) []byte { return bytes.Repeat([]byte{7}, n) }

func aBcast(root, n int) move {
	return move{"bcast", func(c *pml.Comm) (*pml.Request, error) { return coll.Ibcast(c, root, sevens(n)) }}
}

// aScan sends all its bytes up the tree, without waiting for a barrier.
func aScan(n int) move {
	return move{"scan", func(c *pml.Comm) (*pml.Request, error) { return coll.Iscan(c, sevens(n), coll.Max) }}
}

func (s *scene) creating(name string, create func(*pml.Comm) (*pml.Comm, *pml.Request, error)) move {
	return move{name, func(c *pml.Comm) (r *pml.Request, err error) {
		s.children[c.Endpoint().Comm().Rank()], r, err = create(c)
		return r, err
	}}
}

func (s *scene) aShrink() move { return s.creating("shrink", (*pml.Comm).Ishrink) }

// aSplit puts the ranks of each color in reverse order.
func (s *scene) aSplit(colors ...int) move {
	return s.creating("split", func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Isplit(colors[c.Rank()], -c.Rank(), nil) })
}

// dup makes a duplicate at every rank.
func (s *scene) dup() []*pml.Comm {
	s.start(s.creating("dup", func(c *pml.Comm) (*pml.Comm, *pml.Request, error) { return c.Idup(nil) }), s.comms...)
	s.skip()
	return slices.Clone(s.children)
}

func (s *scene) start(m move, comms ...*pml.Comm) {
	for _, c := range comms {
		rank := c.Endpoint().Comm().Rank()
		if r, err := m.start(c); err != nil {
			assert.Nil(s.t, r)
			s.noteEnd(rank, m.name, fmt.Errorf("refused: %w", err))
		} else {
			s.calls = append(s.calls, sceneCall{rank: rank, name: m.name, request: r})
		}
		s.noteEnds()
	}
}

// block makes a call on a goroutine, and returns what ends its context.
func (s *scene) block(rank int, call func(context.Context) error) context.CancelFunc {
	ctx, cancel := context.WithCancel(s.t.Context())
	k := sceneCall{rank: rank, name: "blocking call", result: make(chan error, 1)}
	go func() { k.result <- call(ctx) }()
	s.calls = append(s.calls, k)
	s.noteEnds()
	return cancel
}

// noteStalls writes down what each request says that it waits for.
func (s *scene) noteStalls() {
	for _, k := range s.calls {
		s.noteEnd(k.rank, k.name, errOf(k.request.Wait(ended())))
	}
}

// noteChildren writes down whether the new communicators of some ranks can be used.
func (s *scene) noteChildren(ranks ...int) {
	for _, rank := range ranks {
		c := s.children[rank]
		if _, _, err := c.Iprobe(pml.ProcNull, 0); err != nil {
			s.note("rank %d's child: %v", rank, errors.Unwrap(err))
		} else {
			s.note("rank %d's child: rank %d of %d", rank, c.Rank(), c.Size())
		}
	}
}

// hold stops a link after so many more packets.
func (s *scene) hold(src, dst, after int) { s.allowed[[2]int{src, dst}] = after }

func (s *scene) release() { clear(s.allowed) }

func (s *scene) part(a, b int, cause error) {
	s.parted[[2]int{a, b}], s.parted[[2]int{b, a}] = cause, cause
	delete(s.allowed, [2]int{a, b})
	delete(s.allowed, [2]int{b, a})
}

func (s *scene) cut(a, b int)   { s.part(a, b, errors.New("cut")) }
func (s *scene) crash(rank int) { s.leave(rank, errors.New("crashed")) }

// leave with no cause is a close, which loses no packet.
func (s *scene) leave(rank int, cause error) {
	s.left[rank] = true
	require.NoError(s.t, s.comms[rank].Endpoint().Close())
	for other := range s.comms {
		s.part(rank, other, cause)
	}
}

// meet puts two ranks in contact.
func (s *scene) meet(a, b int) {
	_, _, _ = s.comms[a].Iprobe(b, 0)
	s.skip()
}

// describePacket returns nothing for messages, greetings and flow control.
func describePacket(p packet) string {
	h := wire.Header(p.header)
	switch h.Kind() {
	case wire.KindCTS:
		return fmt.Sprint("cts ", h.Size())
	case wire.KindReject:
		return "reject"
	case wire.KindFragment:
		return fmt.Sprintf("fragment of %d sevens", bytes.Count(p.payload, sevens(1)))
	case wire.KindStep:
		if h.Context() != 0 {
			return "child " + describeStep(h.Step(), p.payload)
		}
		return describeStep(h.Step(), p.payload)
	}
	return ""
}

func describeStep(s wire.Step, payload []byte) string {
	switch s.Form {
	case wire.FormRTS:
		return strings.TrimSpace(fmt.Sprintf("#%d rts %d %s", s.Number, binary.LittleEndian.Uint64(payload[4:]), payload[12:]))
	case wire.FormFault:
		var f schedule.Fault
		_ = json.Unmarshal(payload, &f)
		text := fmt.Sprintf("#%d fault from %d", s.Number, f.Witness)
		add := func(on bool, words ...any) {
			if on {
				text += ", " + fmt.Sprint(words...)
			}
		}
		if f.Gone != nil {
			add(true, "lost ", *f.Gone)
		}
		add(f.Mismatch, "mismatch")
		add(f.Lasting, "lasting")
		add(f.Void, "void")
		add(f.Shrink != 0, "shrink ", f.Shrink)
		if f.Relay != nil {
			add(true, "relay to ", *f.Relay)
		}
		return text
	case wire.FormAgreement:
		var m agreement.Message
		_ = json.Unmarshal(payload, &m)
		text := fmt.Sprintf("shrink %d %s", s.Number, []string{"report", "query", "probe", "alive", "decision", "notice"}[m.Kind])
		if m.Kind == agreement.Report || m.Kind == agreement.Decision {
			text += fmt.Sprintf(" without %v at %d", m.Ranks, m.Position)
		}
		return text
	case wire.FormAsk:
		return fmt.Sprintf("#%d ask", s.Number)
	case wire.FormAhead:
		return fmt.Sprintf("#%d ahead %d", s.Number, len(payload))
	}
	return fmt.Sprintf("#%d data %d", s.Number, len(payload))
}

// A sharingRank writes down what it is asked to do with its memory.
type sharingRank struct {
	*steppedRank
	inbox.Shared[pml.Header]
	scene *scene
}

func (r *sharingRank) Start(receiver pml.Receiver) error {
	receiver.(inbox.Host[pml.Header]).Adopt(r, nil)
	return r.steppedRank.Start(receiver)
}

func (r *sharingRank) Reaches(rank int) bool { return rank != r.rank }
func (*sharingRank) Ready() bool             { return false }
func (*sharingRank) Watch()                  {}
func (*sharingRank) Rest()                   {}
func (r *sharingRank) Nudge(rank int)        { r.scene.nudged[rank] = true }
func (*sharingRank) Attended(_, _ int) bool  { return false }
func (r *sharingRank) Attend(int)            { r.scene.attended[r.rank] = true }
func (*sharingRank) Offer(offer, _ []byte)   { copy(offer, "and an offer") }
func (r *sharingRank) Recall()               { r.scene.note("rank %d recalls its offers", r.rank) }

func (r *sharingRank) Fetch(rank int, offer [inbox.OfferSize]byte, _ int, buf []byte) bool {
	r.scene.note("rank %d fetches %d bytes from rank %d, with %q", r.rank, len(buf), rank, offer[:])
	return true
}

func (r *sharingRank) Drain(to inbox.Sink[pml.Header], _ bool) {
	for src := 0; src < r.Size() && r.scene.draining; src++ {
		for p, ok := r.net.take(src, r.rank); ok; p, ok = r.net.take(src, r.rank) {
			assert.NoError(r.scene.t, to.Deliver(src, p.header, p.payload))
		}
	}
}
