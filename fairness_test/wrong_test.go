package fairness_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/pml"
)

// onlyThree chooses source 3, whether or not that has sent anything.
type onlyThree struct{}

func (onlyThree) String() string                  { return "only-three" }
func (p onlyThree) NewScheduler() match.Scheduler { return p }
func (p onlyThree) Open(int) match.Chooser        { return p }
func (onlyThree) Add(match.Candidate)             {}
func (onlyThree) Replace(_, _ match.Candidate)    {}
func (onlyThree) Remove(match.Candidate)          {}
func (onlyThree) Choose() int                     { return 3 }

func requireWrongChoice(t *testing.T, err error) {
	t.Helper()
	var wrong *match.ChoiceError
	require.ErrorAs(t, err, &wrong)
	require.ErrorContains(t, err, "policy only-three chose source 3, which has no message waiting with tag 7")
}

func TestWrongChoiceIsAnErrorThatLosesNoMessage(t *testing.T) {
	inEachMode(t, 3, onlyThree{}, func(t *testing.T, j *job, m mode) {
		j.send(7, 1, 2)
		_, err := m.try(j, 7)
		requireWrongChoice(t, err)

		// No receive was left posted, to swallow this one.
		j.send(7, 3)
		assert.Equal(t, 3, m.receive(j, 7).Source)
		assert.Equal(t, 1, j.recv(1, 7).Source)
		assert.Equal(t, 2, j.recv(2, 7).Source)
	})
}

func TestWrongChoiceWakesABlockedProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 3, onlyThree{})
		failed := make(chan error, 1)
		go func() {
			_, err := j.root.Probe(j.ctx, pml.AnySource, 7)
			failed <- err
		}()
		synctest.Wait()
		j.send(7, 1)
		requireWrongChoice(t, <-failed)
		assert.Equal(t, 1, j.recv(1, 7).Source)
	})
}
