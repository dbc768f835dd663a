package agreement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml/internal/agreement"
)

const size = 5

// A job is one round at every rank, on links that keep their order. A nil message says that
// its source is gone. Only a rank that has used a link, or asked about it, is sent that.
type job struct {
	ranks             [size]rank
	queues            [size][size][]*agreement.Message
	used, cut, parted [size][size]bool
	ids               uint64
}

type rank struct {
	agreement.Round
	job           *job
	id            int
	position      uint64
	entered, dead bool
	lost          [size]bool
	decision      *agreement.Message
}

func newJob() *job {
	j := new(job)
	for id := range j.ranks {
		j.ranks[id] = rank{job: j, id: id, position: 7}
	}
	return j
}

func (r *rank) Send(to int, m *agreement.Message) {
	if j := r.job; !r.Lost(to) && !j.cut[r.id][to] {
		j.queues[r.id][to] = append(j.queues[r.id][to], m)
	}
}

func (r *rank) Lost(other int) bool {
	j := r.job
	j.used[r.id][other], j.used[other][r.id] = true, true
	j.report(other, r.id)
	return r.lost[other]
}

func (r *rank) Report() *agreement.Message {
	m := &agreement.Message{Kind: agreement.Report, Position: r.position}
	for other, lost := range r.lost {
		if lost {
			m.Ranks = append(m.Ranks, other)
		}
	}
	return m
}

func (r *rank) NewID() uint64 { r.job.ids++; return r.job.ids }

func (r *rank) advance() {
	if r.entered && r.decision == nil {
		r.decision, _ = r.Advance(r, r.id, size)
	}
}

func (r *rank) remains(other int) bool { return !slices.Contains(r.decision.Ranks, other) }

func (j *job) report(from, to int) {
	if j.cut[from][to] && j.used[from][to] && !j.parted[from][to] {
		j.parted[from][to], j.queues[from][to] = true, append(j.queues[from][to], nil)
	}
}

// sever loses what is on its way between two ranks.
func (j *job) sever(a, b int) {
	for _, ends := range [][2]int{{a, b}, {b, a}} {
		if from, to := ends[0], ends[1]; !j.cut[from][to] && from != to {
			j.cut[from][to], j.queues[from][to] = true, nil
			j.report(from, to)
		}
	}
}

func (j *job) crash(id int) {
	j.ranks[id].dead = true
	for other := range size {
		j.sever(id, other)
	}
}

// step has a rank enter, or take a message. It reports whether any could.
func (j *job) step(random *rand.Rand) bool {
	var possible [][2]int
	for to := range size {
		for from := range size {
			if r := &j.ranks[to]; !r.dead && (len(j.queues[from][to]) > 0 || from == to && !r.entered) {
				possible = append(possible, [2]int{from, to})
			}
		}
	}
	if len(possible) == 0 {
		return false
	}
	ends := possible[random.IntN(len(possible))]
	from, r, queue := ends[0], &j.ranks[ends[1]], &j.queues[ends[0]][ends[1]]
	if from == r.id {
		r.entered = true
	} else if m := (*queue)[0]; m == nil {
		*queue, r.lost[from] = (*queue)[1:], true
	} else {
		*queue = (*queue)[1:]
		r.Hear(r.Send, from, m)
	}
	r.advance()
	return true
}

// run strikes with each fault after some steps. Leaders, and ranks that have just decided, are the likely victims.
func (j *job) run(random *rand.Rand, faults ...func(victim int)) (live []*rank) {
	for _, strike := range faults {
		ids, victim := j.ids, random.IntN(size)
		for range random.IntN(40) {
			if j.step(random); j.ids > ids && random.IntN(3) == 0 {
				break
			}
		}
		if random.IntN(3) > 0 {
			victim = slices.IndexFunc(j.ranks[:], func(r rank) bool { return !r.dead })
		}
		strike(victim)
	}
	for j.step(random) {
	}
	for id := range j.ranks {
		if r := &j.ranks[id]; !r.dead {
			live = append(live, r)
		}
	}
	return live
}

func TestSurvivorsAgreeHoweverManyCrash(t *testing.T) {
	for seed := range 80 * jobtest.Seeds() {
		j := newJob()
		live := j.run(rand.New(rand.NewPCG(seed, 0)), slices.Repeat([]func(int){j.crash}, int(seed%size))...)
		for _, r := range live {
			if r.decision == nil || r.decision != live[0].decision || !r.remains(r.id) || r.Overruled() {
				t.Fatalf("seed %d: rank %d has %+v, and rank %d has %+v", seed, r.id, r.decision, live[0].id, live[0].decision)
			}
		}
	}
}

func TestNoRankIsLeftWaitingForOneThatHasDecidedOtherwise(t *testing.T) {
	overruled := 0
	for seed := range 300 * jobtest.Seeds() {
		j, random := newJob(), rand.New(rand.NewPCG(seed, 1))
		cut := func(int) { j.sever(random.IntN(size), random.IntN(size)) }
		faults := [][]func(int){{cut}, {cut, j.crash}, {j.crash, cut}, {cut, cut}, {cut, j.crash, j.crash}, {cut, cut, j.crash}}
		live := j.run(random, faults[seed%6]...)
		for _, r := range live {
			require.NotNil(t, r.decision, "seed %d", seed)
		}
		for _, r := range live {
			if r.remains(r.id) && r.Overruled() {
				overruled++
				continue
			}
			for _, other := range live {
				if r.remains(r.id) && r.remains(other.id) && other.decision != r.decision && !j.cut[r.id][other.id] {
					t.Fatalf("seed %d: rank %d has %+v, and rank %d has %+v", seed, r.id, r.decision, other.id, other.decision)
				}
			}
		}
	}
	require.Positive(t, overruled)
}

func TestWhoIsLeftOutOfCutsThatAreKnown(t *testing.T) {
	for _, test := range []struct {
		cuts [][2]int
		dead []int
		want []int
	}{
		{},
		{dead: []int{0, 3}, want: []int{0, 3}},
		{cuts: [][2]int{{2, 3}}, want: []int{3}},
		{cuts: [][2]int{{0, 1}}, want: []int{1}},
		{cuts: [][2]int{{1, 2}, {1, 3}, {1, 4}}, want: []int{1}},
		{cuts: [][2]int{{1, 2}, {3, 4}}, want: []int{2, 4}},
		{cuts: [][2]int{{1, 2}, {2, 3}, {1, 3}}, want: []int{2, 3}},
		{cuts: [][2]int{{2, 4}}, dead: []int{2}, want: []int{2}},
	} {
		for seed := range uint64(20) {
			j := newJob()
			for _, ends := range test.cuts {
				j.sever(ends[0], ends[1])
				j.ranks[ends[0]].lost[ends[1]], j.ranks[ends[1]].lost[ends[0]] = true, true
			}
			for _, id := range test.dead {
				j.crash(id)
			}
			for _, r := range j.run(rand.New(rand.NewPCG(seed, 2))) {
				require.Equal(t, test.want, r.decision.Ranks, "%v, seed %d", test, seed)
			}
		}
	}
}

// A leader that did not try rank 1 itself would take this for a cut link, and leave out rank 2.
func TestARankThatDiesAfterItsReportIsLeftOutIfAnotherKnows(t *testing.T) {
	for seed := range uint64(1000) { // in a few, the leader has every report before it has the news
		j := newJob()
		j.ranks[1].entered = true
		j.ranks[1].advance()
		j.ranks[0].Hear(j.ranks[0].Send, 1, j.queues[1][0][0])
		j.crash(1)
		j.ranks[2].lost[1] = true
		for _, r := range j.run(rand.New(rand.NewPCG(seed, 3))) {
			require.Equal(t, []int{1}, r.decision.Ranks)
		}
	}
}

func TestADecisionHasAPositionOnlyIfAllGaveTheSame(t *testing.T) {
	for odd := range size + 1 {
		j, want := newJob(), uint64(7)
		if odd < size {
			j.ranks[odd].position, want = 8, 0
		}
		require.Equal(t, want, j.run(rand.New(rand.NewPCG(0, 4)))[0].decision.Position, fmt.Sprint("rank ", odd))
	}
}
