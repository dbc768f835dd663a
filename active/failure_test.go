package active_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/active"
	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// requireFailure checks that every rank blames one rank, in the same words.
func requireFailure(t *testing.T, errs []error, rank int, text string) {
	t.Helper()
	for _, err := range errs {
		var failure *active.Error
		require.ErrorAs(t, err, &failure)
		require.Equal(t, rank, failure.Rank)
		require.ErrorContains(t, err, text)
		require.EqualError(t, err, errs[rank].Error())
	}
}

// flood returns a program that sends until it is stopped.
func flood(h *active.Handler[int64], dst int) func(context.Context) error {
	return repeat(h, dst, 1<<62)
}

func TestAHandlersFailureReachesEveryRank(t *testing.T) {
	errOwn := errors.New("no such vertex")
	for text, misbehave := range map[string]func() error{
		`run failed at rank 6: handler "h", on a message from rank 2: no such vertex`: func() error { return errOwn },
		"handler \"h\" panicked on a message from rank 2: oops\n\ngoroutine":          func() error { panic("oops") },
		"failure_test.go": func() error { panic("the stack says where") },
		`handler "h" called runtime.Goexit on a message from rank 2`: func() error { runtime.Goexit(); return nil },
	} {
		bubble(t, func(ctx context.Context, t *testing.T) {
			calls := 0
			h := active.NewHandler("h", func(context.Context, int, int64) error {
				calls++
				time.Sleep(time.Second) // until the sender waits for room
				return misbehave()
			})
			n := jobtest.NewNetwork(t, 9, jobtest.Erratic(1), pml.WithLimits(pml.Limits{PoolBytes: 1 << 16}))
			errs := jobtest.Each(n.Comms, func(c *pml.Comm) error {
				// Leaving at once must not hide the cause.
				defer c.Endpoint().Close()
				return active.Run(ctx, c, at(2, c, flood(h, 6)), h)
			})
			requireFailure(t, errs, 6, text)
			require.Equal(t, 1, calls)
			require.Equal(t, text[:3] == "run", errors.Is(errs[6], errOwn))
		})
	}
}

func TestAProgramsErrorReachesEveryRank(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		errs := jobtest.Each(jobtest.Local(t, 7), func(c *pml.Comm) error {
			return active.Run(ctx, c, func(ctx context.Context) error {
				if c.Rank() == 5 {
					return errors.New("no such file")
				}
				<-ctx.Done()
				return ctx.Err()
			})
		})
		requireFailure(t, errs, 5, "run failed at rank 5: no such file")
	})
}

func TestAProgramsPanicGoesOnAndStopsTheOthers(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		errs := jobtest.Each(jobtest.Local(t, 3), func(c *pml.Comm) error {
			if c.Rank() != 1 {
				return active.Run(ctx, c, nil)
			}
			assert.PanicsWithValue(t, "oops", func() { _ = active.Run(ctx, c, func(context.Context) error { panic("oops") }) })
			return nil
		})
		require.ErrorContains(t, errs[2], "run failed at rank 1: the program panicked")
	})
}

func TestADeadlineSaysWhatItWaitedFor(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		returned := false
		stuck := active.NewHandler("stuck", func(ctx context.Context, _ int, _ int64) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			returned = true
			return nil
		})
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		errs := jobtest.Each(jobtest.Local(t, 4), func(c *pml.Comm) error {
			if c.Rank() == 0 {
				return active.Run(short, c, repeat(stuck, 3, 100), stuck)
			}
			err := active.Run(ctx, c, nil, stuck)
			assert.True(t, c.Rank() != 3 || returned, "no handler may outlast Run")
			return err
		})
		requireFailure(t, errs, 0, "waiting for rank 2, or a rank beyond it: context deadline exceeded")
		require.ErrorIs(t, errs[2], context.DeadlineExceeded)
	})
}

func TestACrashIsAPeerErrorEverywhere(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n := jobtest.NewNetwork(t, 24, jobtest.Fixed(time.Millisecond))
		time.AfterFunc(time.Second, func() { n.Crash(1) })
		errs := jobtest.Each(n.Comms, func(c *pml.Comm) error {
			return active.Run(ctx, c, func(ctx context.Context) error { <-ctx.Done(); return nil })
		})
		for _, err := range errs[2:] {
			var gone *pml.PeerError
			require.ErrorAs(t, err, &gone)
			require.EqualError(t, gone, "rank 1 has failed: the power failed")
		}
	})
}

func TestClosingTheWorldEndsTheRun(t *testing.T) {
	for _, size := range []int{1, 6} {
		bubble(t, func(ctx context.Context, t *testing.T) {
			world, err := pml.NewLocal(size)
			require.NoError(t, err)
			for rank := range size {
				go func() {
					err := active.Run(ctx, world.Comm(rank), func(ctx context.Context) error { <-ctx.Done(); return nil })
					assert.ErrorIs(t, err, pml.ErrClosed)
				}()
			}
			synctest.Wait()
			require.NoError(t, world.Close())
			synctest.Wait()
			require.ErrorIs(t, active.Run(ctx, world.Comm(0), nil), pml.ErrClosed)
		})
	}
}

func TestBadHandlersFailEveryRankBeforeAnythingRuns(t *testing.T) {
	type (
		arc      struct{ From, To int32 }
		reversed struct{ To, From int32 }
		named    struct{ Name string }
		handlers = []active.AnyHandler
	)
	a, b := active.NewHandler("a", ignore[arc]), active.NewHandler("b", ignore[int64])
	for _, test := range []struct {
		atRank6 handlers
		blamed  int
		text    string
	}{
		{handlers{a}, 6, `it has no handler "b", but rank 0 has`},
		{handlers{a, b, active.NewHandler("c", ignore[bool])}, 6, `it has a handler "c", but rank 0 has not`},
		{handlers{a, active.NewHandler("b", ignore[float64])}, 6, `its handler "b" takes float64, but that of rank 0 takes int64`},
		{handlers{a, active.NewSliceHandler("b", ignore[[]int64])}, 6, `takes []int64`},
		{handlers{b, active.NewHandler("a", ignore[reversed])}, 6, `takes {To int32; From int32} (8 bytes)`},
		{handlers{a, b, b}, 6, `two handlers are named "b"`},
		{handlers{a, nil}, 6, `handler 2 of 2 was not made by NewHandler`},
		{handlers{a, (*active.Handler[int])(nil)}, 6, `handler 2 of 2 was not made by NewHandler`},
		{handlers{new(active.Handler[int])}, 6, `handler 1 of 1 was not made by NewHandler`},
		{handlers{a, active.NewHandler[int64]("b", nil)}, 6, `handler "b": its function is nil`},
		{handlers{active.NewHandler("b", ignore[[2]named])}, 6, `handler "b": field Name: string cannot travel as its bytes`},
		{handlers{active.NewHandler("b", ignore[[]byte])}, 6, `NewSliceHandler`},
		{handlers{active.NewSliceHandler("b", ignore[[]*int])}, 6, `*int cannot travel`},
		{handlers{active.NewSliceHandler("b", ignore[[]struct{}])}, 6, `at least a byte`},
	} {
		bubble(t, func(ctx context.Context, t *testing.T) {
			errs := jobtest.Each(jobtest.Local(t, 8), func(c *pml.Comm) error {
				own := handlers{a, b}
				if c.Rank() == 6 {
					own = test.atRank6
				}
				return active.Run(ctx, c, func(context.Context) error { t.Error("a program ran"); return nil }, own...)
			})
			requireFailure(t, errs, test.blamed, test.text)
		})
	}
}

func TestMisuseIsRefusedAndTheRunGoesOn(t *testing.T) {
	bubble(t, func(outer context.Context, t *testing.T) {
		c := jobtest.Local(t, 1)[0]
		x, err := active.NewExchanger[int](outer, c)
		require.NoError(t, err)
		defer x.Free()
		var ofProgram, ofHandler context.Context
		h := active.NewHandler("h", func(ctx context.Context, _ int, _ int64) error {
			ofHandler = ctx
			assert.ErrorContains(t, active.Run(ctx, c, nil), "a handler must not call it")
			_, err := active.NewExchanger[int](ctx, c)
			assert.ErrorContains(t, err, "a handler must not call it")
			_, err = x.Exchange(ctx, nil)
			assert.ErrorContains(t, err, "a handler must not call it")
			return nil
		})
		require.NoError(t, active.Run(outer, c, func(ctx context.Context) error {
			ofProgram = ctx
			assert.ErrorContains(t, h.Send(outer, 0, 0), "the context is not from Run")
			assert.EqualError(t, h.Send(ctx, 1, 0), `send "h": bad rank 1: want 0 to 0 or ProcNull`)
			assert.ErrorContains(t, h.Send(ctx, pml.AnySource, 0), "bad rank -1")
			assert.ErrorContains(t, active.NewHandler("h", ignore[int64]).Send(ctx, 0, 0), "not given to Run")
			assert.ErrorContains(t, new(active.Handler[int]).Send(ctx, 0, 0), "not given to Run")
			assert.ErrorContains(t, (*active.Handler[int])(nil).Send(ctx, 0, 0), "the handler is nil")
			return h.Send(ctx, 0, 0)
		}, h))
		require.ErrorContains(t, h.Send(ofProgram, 0, 0), "the program has returned")
		require.ErrorContains(t, h.Send(ofHandler, 0, 0), "the run has finished")
		require.ErrorContains(t, h.Send(context.WithoutCancel(ofProgram), 0, 0), "the run has finished")
	})
}

// A goroutine that outlives its handler is a mistake that must not go unnoticed.
func TestALateSendIsHandledOrReported(t *testing.T) {
	outcomes := map[string]bool{}
	for wait := time.Millisecond / 2; wait < 12*time.Millisecond; wait += time.Millisecond {
		bubble(t, func(ctx context.Context, t *testing.T) {
			handled, sent := false, make(chan error, 1)
			late := active.NewHandler("late", func(context.Context, int, int64) error { handled = true; return nil })
			leak := active.NewHandler("leak", func(ctx context.Context, _ int, _ int64) error {
				time.AfterFunc(wait, func() { sent <- late.Send(ctx, 0, 0) })
				return nil
			})
			errs := jobtest.Each(jobtest.NewNetwork(t, 2, jobtest.Fixed(time.Millisecond)).Comms, func(c *pml.Comm) error {
				return active.Run(ctx, c, at(1, c, repeat(leak, 1, 1)), late, leak)
			})
			switch {
			case <-sent != nil:
				outcomes["refused"] = true
			case errs[1] != nil:
				outcomes["reported"] = true
				require.ErrorContains(t, errs[1], "as the run finished")
			default:
				outcomes["handled"] = true
				require.True(t, handled)
			}
		})
	}
	require.Len(t, outcomes, 3)
}

// The news must get past the backlog of the rank that failed, before it closes.
func TestAFailureBehindABacklogKeepsItsCause(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		slow := active.NewHandler("slow", func(context.Context, int, int64) error { time.Sleep(time.Microsecond); return nil })
		n := jobtest.NewNetwork(t, 3, jobtest.Fixed(time.Millisecond), pml.WithLimits(pml.Limits{PoolBytes: 1 << 16}))
		errs := jobtest.Each(n.Comms, func(c *pml.Comm) error {
			defer c.Endpoint().Close()
			return active.Run(ctx, c, at(1, c, func(ctx context.Context) error {
				return errors.Join(repeat(slow, 0, 30*perBatch)(ctx), errors.New("no such file"))
			}), slow)
		})
		requireFailure(t, errs, 1, "no such file")
	})
}

func TestACauseKeepsItsKindAndTheStartOfItsTextAtTheOtherRanks(t *testing.T) {
	long := strings.Repeat("<", 12<<10)
	for _, test := range []struct {
		cause error
		text  string
		is    error
		gone  *pml.PeerError
	}{
		{cause: errors.New(long + "cut off"), text: long},
		{cause: context.Canceled, is: context.Canceled},
		{cause: pml.ErrClosed, is: pml.ErrClosed},
		{cause: &pml.PeerError{Rank: 7}, gone: &pml.PeerError{Rank: 7}},
		{
			cause: &pml.PeerError{Rank: 7, Err: errors.New(long + "cut off")}, text: ("rank 7 has failed: " + long)[:len(long)],
			gone: &pml.PeerError{Rank: 7, Err: errors.New(long)},
		},
	} {
		bubble(t, func(ctx context.Context, t *testing.T) {
			errs := jobtest.Each(jobtest.Local(t, 2), func(c *pml.Comm) error {
				return active.Run(ctx, c, at(1, c, func(context.Context) error { return test.cause }))
			})
			require.Equal(t, &active.Error{Rank: 1, Err: test.cause}, errs[1])
			require.EqualError(t, errs[0], "run failed at rank 1: "+cmp.Or(test.text, test.cause.Error()))
			for _, sentinel := range []error{context.Canceled, context.DeadlineExceeded, pml.ErrClosed} {
				require.Equal(t, errors.Is(test.is, sentinel), errors.Is(errs[0], sentinel))
			}
			gone, _ := errors.AsType[*pml.PeerError](errs[0])
			require.Equal(t, test.gone, gone)
		})
	}
}

// Rank 1's context ends at each step in turn.
func TestADeadlineAtAnyStepIsBlamedOnItsRank(t *testing.T) {
	stages := map[string]bool{}
	for hops, cutShort := 0, true; cutShort; hops++ {
		bubble(t, func(ctx context.Context, t *testing.T) {
			short, cancel := context.WithTimeout(ctx, time.Duration(hops)*time.Millisecond+time.Microsecond)
			defer cancel()
			errs := jobtest.Each(jobtest.NewNetwork(t, 2, jobtest.Fixed(time.Millisecond)).Comms, func(c *pml.Comm) error {
				return active.Run([]context.Context{ctx, short}[c.Rank()], c, func(context.Context) error { time.Sleep(time.Millisecond); return nil })
			})
			if cutShort = errs[1] != nil; cutShort {
				stages[strings.Split(errs[1].Error(), ": ")[1]] = true
			}
			if errs[0] != nil {
				requireFailure(t, errs, 1, "context deadline exceeded")
			}
		})
	}
	require.Equal(t, map[string]bool{"starting the run": true, "waiting for rank 0, or a rank beyond it": true, "waiting for its program to return": true}, stages)
}

func TestADepartureIsBlamedOnTheRankThatNoticed(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n := jobtest.NewNetwork(t, 4, jobtest.Fixed(time.Millisecond))
		time.AfterFunc(time.Second, func() { n.Crash(3) })
		errs := jobtest.Each(n.Comms, func(c *pml.Comm) error {
			return active.Run(ctx, c, func(ctx context.Context) error { <-ctx.Done(); return nil })
		})
		for rank, witness := range []int{0, 0, 2} { // rank 1 has no link to it
			require.ErrorContains(t, errs[rank], fmt.Sprintf("run failed at rank %d: rank 3 has failed: the power failed", witness))
		}
		require.Regexp(t, "^run failed at rank 3: (matched probe .*: )?this rank is closed$", errs[3].Error(), "whichever call noticed first")
	})
}

func TestADeadlineBetweenWavesNamesNoRank(t *testing.T) {
	bubble(t, func(ctx context.Context, t *testing.T) {
		n, h := jobtest.NewNetwork(t, 3, jobtest.Fixed(0)), active.NewHandler("h", ignore[int64])
		n.HoldLink(1, 2)
		short, cancel := context.WithTimeout(ctx, 1200*time.Microsecond)
		defer cancel()
		requireFailure(t, jobtest.Each(n.Comms, func(c *pml.Comm) error {
			return active.Run([]context.Context{ctx, ctx, short}[c.Rank()], c, at(1, c, repeat(h, 2, 1)), h)
		}), 2, "waiting for the other ranks: context deadline exceeded")
	})
}
