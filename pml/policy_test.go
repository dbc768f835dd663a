package pml_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/internal/jobtest"
	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

// A stubborn policy always chooses rank 2.
type stubborn struct{}

func (stubborn) NewScheduler() match.Scheduler { return stubborn{} }
func (stubborn) Open(int) match.Chooser        { return stubborn{} }
func (stubborn) Add(match.Candidate)           {}
func (stubborn) Replace(_, _ match.Candidate)  {}
func (stubborn) Remove(match.Candidate)        {}
func (stubborn) Choose() int                   { return 2 }

func TestAPolicysWrongAnswerLosesNoMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 3, pml.WithPolicy(stubborn{}))
		var blocked errgroup.Group
		blocked.Go(func() error { return errOf(c[0].Probe(t.Context(), pml.AnySource, 0)) })
		synctest.Wait()
		must(c[1].Isend(0, 0, nil))
		require.ErrorAs(t, blocked.Wait(), new(*match.ChoiceError))

		calls := receiveCalls(t.Context(), c[0])
		for _, name := range []string{"Recv", "Probe", "Mprobe", "Iprobe", "Improbe", "RecvNew"} {
			assert.ErrorAs(t, calls[name](pml.AnySource, 0), new(*match.ChoiceError), name)
		}
		require.ErrorAs(t, errOf(must(c[0].Irecv(pml.AnySource, 0, nil)).Wait(t.Context())), new(*match.ChoiceError))
		must(c[0].Recv(t.Context(), 1, 0, nil))
	})
}
