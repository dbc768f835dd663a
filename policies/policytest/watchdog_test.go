package policytest

import (
	"bytes"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// A hindered is a policy that calls a function before each choice.
type hindered struct {
	match.Chooser
	before func()
}

func (h hindered) NewScheduler() match.Scheduler { return h }

func (h hindered) Open(tag int) match.Chooser {
	return hindered{policies.RoundRobin().NewScheduler().Open(tag), h.before}
}

func (h hindered) Choose() int {
	h.before()
	return h.Chooser.Choose()
}

func TestReportsACallThatDoesNotReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		released, start := make(chan struct{}), time.Now()
		defer close(released)
		err := Verify(hindered{before: func() { <-released; runtime.Goexit() }}, Promises{})
		assert.Regexp(t, `(?s)^policy policytest.hindered does not return \(seed 1\):\n.*\n +\d+\. [^\n]*-> no return\n.*`+
			`A call in step \d+ had not returned after 3s. It cannot be stopped, so this story is not shrunk.$`, err)
		assert.Equal(t, 3*time.Second+tick, time.Since(start))
	})
}

func TestOnlyOneCallIntoThePolicyCanBeTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowly := func(int) int { time.Sleep(time.Minute); return 1 }
		under := newTrial(hindered{before: func() { time.Sleep(2950 * time.Millisecond) }}, Promises{MaxBypass: slowly})
		assert.Nil(t, under.watchdog.guard(func() *run { return under.play("send 0; 5: receive * refill") }).fault)
		under.promises = Promises{}
		assert.Nil(t, under.watchdog.guard(func() *run { return under.play("send 0; 5: receive * refill") }).fault)

		released := make(chan struct{})
		defer close(released)
		under.policy = hindered{before: func() { <-released; runtime.Goexit() }}
		r := under.watchdog.guard(func() *run { return under.play("send 0, send 1, probe *") })
		assert.Equal(t, &fault{hangs, "A call in step 3 had not returned after 3s. It cannot be stopped, so this story is not shrunk."}, r.fault)
		assert.Negative(t, under.watchdog.calls.Load())
	})
}

// That is what t.FailNow does in a policy or a promise.
func TestAPolicyThatEndsItsGoroutineEndsTheCallers(t *testing.T) {
	returned := make(chan bool, 1)
	go func() {
		defer close(returned)
		_ = Verify(hindered{before: runtime.Goexit}, Promises{})
		returned <- true
	}()
	assert.False(t, <-returned)
}

// A run that recovers from a panic leaves, whether or not it was in a call.
func TestLeavingOutsideACallDoesNotBeginOne(t *testing.T) {
	var w watchdog
	w.leave()
	w.enter()
	w.leave()
	w.leave()
	assert.EqualValues(t, 2, w.calls.Load())
}

// By then the run has been handed to the caller.
func TestACallThatReturnsAfterItWasGivenUpGoesNoFurther(t *testing.T) {
	var w watchdog
	w.calls.Store(-1)
	returned, stacks := make(chan bool, 1), make([]byte, 1<<20)
	parked := func() int { return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("[select (no cases)")) }
	before := parked()
	go func() {
		w.leave()
		returned <- true
	}()
	for len(returned) == 0 && parked() == before {
		runtime.Gosched()
	}
	assert.Empty(t, returned)
}
