package rank

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace"
	"github.com/fairmatch/fairmatch/match"
)

// open returns a communicator of three ranks. It keeps figures if there is a folder, and writes none.
func open(t *testing.T, policy, folder string) *Comm {
	r, err := New(mpienv.Settings{Policy: policy, Out: folder}, nil, io.Discard)
	require.NoError(t, err)
	return r.Open(Group{Size: 3})
}

func from(source, tag int) Message { return Message{Source: source, Tag: tag} }

// favour has the library answer a pattern with source 0, once a second.
func favour(c *Comm, p Pattern, tag, times int) {
	for range times {
		c.Answered(p, from(0, tag))
		c.Complete(0, p.list, from(0, tag))
		time.Sleep(time.Second)
	}
}

func TestWhatAnObservedRankCountsAgainstASource(t *testing.T) {
	type (
		figures = rankfile.Source
		bypass  = rankfile.Bypass
		oldest  = rankfile.Oldest
	)
	seven, eight, nine, anyTag := PatternOf(7, 0), PatternOf(8, 0), PatternOf(9, 0), PatternOf(match.AnyTag, 0)
	for name, c := range map[string]struct {
		play func(c *Comm)
		want figures // of source 2
	}{
		"a message that still waits, and is seen twice": {func(c *Comm) {
			favour(c, seven, 7, 5)
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 2)
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 1)
		}, figures{
			MaxWait: 3, Worst: &bypass{Count: 3, Tag: 7, Pattern: 7, Seconds: 3, Waiting: true},
			Waiting: 1, Oldest: &oldest{Tag: 7, Seconds: 3, PassedOver: 3},
		}},
		"a message that is chosen in the end": {func(c *Comm) {
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 3)
			c.Answered(seven, from(2, 7))
			c.Complete(0, 0, from(2, 7))
		}, figures{Served: 1, MaxWait: 3, Worst: &bypass{Count: 3, Tag: 7, Pattern: 7, Seconds: 3}}},
		"the first of the worst delays, each ended by a look that finds nothing": {func(c *Comm) {
			for i, times := range []int{1, 2, 2, 1} {
				p := PatternOf(i, 0)
				c.Waiting(p, from(2, i))
				favour(c, p, i, times)
				c.Absent(p, 2)
				favour(c, p, i, 5)
			}
		}, figures{MaxWait: 2, Worst: &bypass{Count: 2, Tag: 1, Pattern: 1, Seconds: 2}}},
		"the oldest of any tag, until a receive names its own": {func(c *Comm) {
			favour(c, anyTag, 7, 2)
			c.Waiting(anyTag, from(2, 9))
			favour(c, anyTag, 7, 3)
			c.Post(1, 2, 8)
			favour(c, anyTag, 7, 1)
			c.Post(2, 2, 9)
			favour(c, anyTag, 7, 5)
		}, figures{MaxWait: 4, Worst: &bypass{Count: 4, Tag: 9, Pattern: rankfile.AnyTag, Seconds: 4}}},
		"a receive of any tag, which takes the oldest from both its patterns": {func(c *Comm) {
			c.Waiting(anyTag, from(2, 7))
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 2)
			c.Post(1, 2, match.AnyTag)
			favour(c, seven, 7, 5)
		}, figures{MaxWait: 2, Worst: &bypass{Count: 2, Tag: 7, Pattern: 7, Seconds: 2}}},
		"a later message, after a receive of any tag has taken the one that is known to be oldest": {func(c *Comm) {
			c.Waiting(anyTag, from(2, 7))
			c.Waiting(eight, from(2, 8))
			c.Post(1, 2, match.AnyTag)
		}, figures{Waiting: 1, Oldest: &oldest{Tag: 8}}},
		"nothing after a receive of any tag, which may have taken it": {func(c *Comm) {
			c.Waiting(seven, from(2, 7))
			c.Waiting(eight, from(2, 8))
			favour(c, seven, 7, 2)
			c.Post(1, 2, match.AnyTag)
			favour(c, seven, 7, 5)
		}, figures{MaxWait: 2, Worst: &bypass{Count: 2, Tag: 7, Pattern: 7, Seconds: 2}}},
		"nothing for the receives that were in the library when it was seen": {func(c *Comm) {
			for id, tag := range []int{8, 7, 7, 7} {
				c.Post(uint64(id+1), match.AnySource, tag)
			}
			c.Cancel(4)
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 3)
		}, figures{
			MaxWait: 3, Worst: &bypass{Count: 1, Tag: 7, Pattern: 7, Seconds: 3, Waiting: true},
			Waiting: 1, Oldest: &oldest{Tag: 7, Seconds: 3, PassedOver: 1},
		}},
		"the answers of its own list, and no other's": {func(c *Comm) {
			c.Waiting(PatternOf(7, 1), from(2, 7))
			favour(c, PatternOf(8, 1), 8, 3)
			favour(c, PatternOf(7, 2), 7, 1)
			c.Complete(0, 1, from(2, 7))
			favour(c, PatternOf(7, 1), 7, 5)
		}, figures{Served: 1, Worst: &bypass{Count: 3, Tag: 7, Pattern: rankfile.AnyTag, Waitany: true, Seconds: 4}}},
		"a wait only from its last service, if its oldest is not known": {func(c *Comm) {
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 2)
			c.Complete(0, 0, from(2, 8))
			favour(c, seven, 7, 3)
			c.Absent(seven, 2)
		}, figures{Served: 1, MaxWait: 3, Worst: &bypass{Count: 5, Tag: 7, Pattern: 7, Seconds: 5}}},
		"a message of tag 0, though one of another tag is received": {func(c *Comm) {
			c.Waiting(PatternOf(0, 0), from(2, 0))
			c.Complete(0, 0, from(2, 8))
		}, figures{Served: 1, Waiting: 1, Oldest: &oldest{}}},
		"as its oldest, the first to be seen": {func(c *Comm) {
			c.Waiting(nine, from(2, 9))
			time.Sleep(time.Second)
			c.Waiting(eight, from(2, 8))
			c.Waiting(seven, from(2, 7))
			favour(c, seven, 7, 2)
		}, figures{
			MaxWait: 2, Worst: &bypass{Count: 2, Tag: 7, Pattern: 7, Seconds: 2, Waiting: true},
			Waiting: 1, Oldest: &oldest{Tag: 9, Seconds: 3},
		}},
		"as its oldest, the answer to any tag, though that was seen later": {func(c *Comm) {
			c.Waiting(seven, from(2, 7))
			time.Sleep(time.Second)
			c.Waiting(anyTag, from(2, 9))
			time.Sleep(time.Second)
		}, figures{Waiting: 1, Oldest: &oldest{Tag: 9, Seconds: 1}}},
		"one choice for a repeated answer, though another source leaves between": {func(c *Comm) {
			c.Waiting(seven, from(2, 7))
			c.Waiting(seven, from(1, 7))
			c.Answered(seven, from(0, 7))
			c.Absent(seven, 1)
			c.Absent(seven, 1)
			favour(c, seven, 7, 1)
			c.Absent(seven, 2)
		}, figures{MaxWait: 1, Worst: &bypass{Count: 1, Tag: 7, Pattern: 7, Seconds: 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				comm := open(t, "native", "")
				c.play(comm)
				c.want.Source, c.want.WorldRank = 2, 2
				for range 50 { // a report changes nothing, and the order of its maps does not show
					sources := comm.figures.report().Sources
					assert.Equal(t, c.want, sources[len(sources)-1])
				}
			})
		})
	}
}

func TestFiguresKeepNothingOfMessagesThatHaveGone(t *testing.T) {
	c := open(t, "native", "")
	for tag := range 3 {
		p := PatternOf(tag, 0)
		c.Post(1, match.AnySource, tag)
		c.Post(2, match.AnySource, tag)
		c.Waiting(p, from(2, tag))
		c.Answered(p, from(1, tag))
		c.Complete(1, 0, from(1, tag))
		c.Cancel(2)
		c.Post(3, 2, tag)
		c.Complete(3, 0, from(2, tag))
	}
	f := c.figures
	assert.Equal(t, []int{0, 0, 0, 0}, []int{len(f.patterns), len(f.delays), len(f.postedAs), len(f.posted)})
}

func TestACuredRankCountsExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, "lowest-rank", t.TempDir())
		assertGives := func(want uint64, kind trace.Kind, source, tag int) {
			id, err := c.Ask(kind, source, tag)
			require.NoError(t, err)
			assert.Equal(t, want, id)
		}
		require.NoError(t, c.Arrive(from(2, 9), 1))
		time.Sleep(time.Second)
		for i, source := range []int{2, 2, 0, 0} {
			require.NoError(t, c.Arrive(from(source, 7), uint64(i+2)))
		}
		assertGives(4, trace.Probe, match.AnySource, 7)
		assertGives(4, trace.Post, match.AnySource, 7)
		assertGives(5, trace.Mprobe, match.AnySource, 7)
		time.Sleep(time.Second)
		assertGives(1, trace.Post, 2, 9)
		assertGives(0, trace.Post, 1, 7)
		c.Post(1, 1, 7)
		c.Complete(1, 0, from(1, 7))
		time.Sleep(time.Second)

		assert.Equal(t, rankfile.Comm{Number: 1, Size: 3, Sources: []rankfile.Source{
			{Served: 2},
			{Source: 1, WorldRank: 1, Served: 1},
			{
				Source: 2, WorldRank: 2, Served: 1, MaxWait: 2, Worst: &rankfile.Bypass{Count: 2, Tag: 7, Pattern: 7, Seconds: 2, Waiting: true},
				Waiting: 2, Oldest: &rankfile.Oldest{Tag: 7, Seconds: 1, PassedOver: 2},
			},
		}}, c.figures.report())
	})
}

// waitAny chooses and collects in a list, once a second, and returns the sources.
func waitAny(t *testing.T, c *Comm, list, times int) (sources []int) {
	for range times {
		source, err := c.Choose(list)
		require.NoError(t, err)
		require.NoError(t, c.Collect(list, source))
		sources = append(sources, source)
		time.Sleep(time.Second)
	}
	return sources
}

func TestThePolicyChoosesAmongTheCompletedReceivesOfEachList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counted := open(t, "lowest-rank", t.TempDir())
		for _, c := range []*Comm{open(t, "lowest-rank", ""), counted} {
			require.NoError(t, c.Ready(5, from(1, 6)))
			for _, m := range []Message{from(2, 7), from(2, 8), from(0, 7), from(0, 7)} {
				require.NoError(t, c.Ready(4, m))
			}
			assert.Equal(t, []int{0, 0, 2}, waitAny(t, c, 4, 3))
			assert.Equal(t, []int{1}, waitAny(t, c, 5, 1))
		}
		assert.Equal(t, []rankfile.Source{{}, {Source: 1, WorldRank: 1}, {
			Source: 2, WorldRank: 2, Worst: &rankfile.Bypass{Count: 2, Tag: 7, Pattern: rankfile.AnyTag, Waitany: true, Seconds: 2},
			Waiting: 1, Oldest: &rankfile.Oldest{Tag: 8, Seconds: 2},
		}}, counted.figures.report().Sources)
	})
}

// sizes is a policy that only notes those of its candidates.
type sizes struct {
	match.Chooser
	seen []int
}

func (s *sizes) NewScheduler() match.Scheduler { return s }
func (s *sizes) Open(int) match.Chooser        { return s }
func (s *sizes) Add(c match.Candidate)         { s.seen = append(s.seen, c.Size) }

func TestThePolicyIsToldTheSizesOfMessages(t *testing.T) {
	var policy sizes
	c := (&Rank{policy: &policy}).Open(Group{Size: 1})
	require.NoError(t, c.Arrive(Message{Size: 5}, 1))
	require.NoError(t, c.Ready(1, Message{Size: 6}))
	assert.Equal(t, []int{5, 5, 6, 6}, policy.seen, "for its tag, and for any")
}

func TestTheEnginesErrorsArePassedOn(t *testing.T) {
	for _, folder := range []string{"", t.TempDir()} {
		c := open(t, "round-robin", folder)
		assert.ErrorContains(t, c.Arrive(from(-5, 0), 1), "-5")
		_, err := c.Ask(trace.Post, -5, 0)
		assert.ErrorContains(t, err, "-5")
		assert.ErrorContains(t, c.Ready(-5, from(1, 0)), "-5")
		_, err = c.Choose(-5)
		assert.ErrorContains(t, err, "-5")
		assert.ErrorContains(t, c.Collect(1, -5), "-5")
	}
}
