package pml_test

import (
	"context"
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/jobtest"
	"github.com/fairmatch/fairmatch/pml"
)

// complaint returns the error or the panic of a method that is called with zero values.
func complaint(ctx context.Context, method reflect.Value) (text string) {
	defer func() {
		if p := recover(); p != nil {
			text = fmt.Sprint(p)
		}
	}()
	var args []reflect.Value
	for in := range method.Type().Ins() {
		if in == reflect.TypeFor[context.Context]() {
			args = append(args, reflect.ValueOf(ctx))
		} else {
			args = append(args, reflect.Zero(in))
		}
	}
	if method.Type().IsVariadic() {
		args = args[:len(args)-1]
	}
	if results := method.Call(args); len(results) > 0 {
		return fmt.Sprint(results[len(results)-1])
	}
	return ""
}

func TestEveryMethodOfANilHandleNamesTheMistake(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for noun, handle := range map[string]any{
		"communicator": (*pml.Comm)(nil), "request": (*pml.Request)(nil), "message": (*pml.Message)(nil),
		"endpoint": (*pml.Endpoint)(nil), "world": (*pml.World)(nil),
	} {
		for method, call := range reflect.ValueOf(handle).Methods() {
			for _, ctx := range []context.Context{t.Context(), ended} {
				if got := complaint(ctx, call); !forTests[method.Name] {
					require.Contains(t, got, "the "+noun+" is nil", method.Name)
				}
			}
		}
	}
	_, _, err := pml.RecvNew[byte](t.Context(), nil, 0, 0)
	require.ErrorContains(t, err, "the communicator is nil")
	require.EqualError(t, errOf(pml.NewLocal(1, pml.WithLimits(pml.Limits{}), nil)), "option 1 is nil")
}

// forTests has the methods of export_test.go.
var forTests = map[string]bool{"Progress": true, "Reserves": true}

func TestAFreedRequestGivesErrClosed(t *testing.T) {
	type wait = func(ctx context.Context, r *pml.Request) error
	for name, call := range map[string]wait{
		"Wait":     func(ctx context.Context, r *pml.Request) error { return errOf(r.Wait(ctx)) },
		"WaitAll":  func(ctx context.Context, r *pml.Request) error { return pml.WaitAll(ctx, nil, r) },
		"WaitSome": func(ctx context.Context, r *pml.Request) error { return errOf(pml.WaitSome(ctx, nil, r)) },
		"WaitAny": func(ctx context.Context, r *pml.Request) error {
			_, _, err := pml.WaitAny(ctx, nil, r)
			return err
		},
		"Done and TestAll": func(_ context.Context, r *pml.Request) error {
			<-r.Done()
			return errOf(pml.TestAll(r))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := must(jobtest.Local(t, 2)[0].Irecv(1, 0, nil))
				go func() { quiesce(); r.Free() }()
				require.ErrorIs(t, call(t.Context(), r), pml.ErrClosed, "freed during the wait")
				require.ErrorIs(t, call(t.Context(), r), pml.ErrClosed, "freed before it")
			})
		})
	}
}

func TestWaitAnyReturnsARequestThatIsFreedMeanwhileAndThenSkipsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := jobtest.Local(t, 2)
		list := []*pml.Request{must(c[0].Irecv(1, 0, nil)), must(c[0].Irecv(1, 1, nil))}
		go func() { quiesce(); list[1].Free(); quiesce(); must(c[1].Isend(0, 0, nil)) }()
		i, _, err := pml.WaitAny(t.Context(), list...)
		require.Equal(t, 1, i)
		require.ErrorIs(t, err, pml.ErrClosed)
		i, _, err = pml.WaitAny(t.Context(), list...)
		require.Equal(t, 0, i)
		require.NoError(t, err)
		_, _, err = pml.WaitAny(t.Context(), list...)
		require.ErrorIs(t, err, pml.ErrNoneActive)
	})
}

func TestPeekCollectsNothing(t *testing.T) {
	c := jobtest.Local(t, 2)
	r := must(c[0].RecvInit(1, 7, make([]byte, 2)))
	require.NoError(t, r.Start())
	_, done, _ := r.Peek()
	require.False(t, done)
	must(c[1].Isend(0, 7, make([]byte, 3)))
	for range 2 {
		st, done, err := r.Peek()
		require.True(t, done)
		require.Equal(t, pml.Status{Source: 1, Tag: 7, Count: 2}, st)
		require.ErrorIs(t, err, pml.ErrTruncated)
	}
	require.ErrorContains(t, r.Start(), "the request is active")
	require.ErrorIs(t, errOf(r.Wait(t.Context())), pml.ErrTruncated)
	st, done, err := r.Peek()
	require.Equal(t, []any{noStatus, true, nil}, []any{st, done, err})
}

func TestPeekShowsAResultThatHasBeenCollected(t *testing.T) {
	c := jobtest.Local(t, 1)[0]
	peek := func(r *pml.Request) []any { st, done, err := r.Peek(); return []any{st, done, err} }
	fits, truncated := must(c.Irecv(0, 7, make([]byte, 3))), must(c.Irecv(0, 7, make([]byte, 2)))
	require.Equal(t, []any{noStatus, false, nil}, peek(fits))
	for range 2 {
		require.Equal(t, []any{noStatus, true, nil}, peek(must(c.Isend(0, 7, make([]byte, 3)))))
	}
	require.Equal(t, noStatus, must(truncated.Result()), "it is still active")
	must(fits.Wait(t.Context()))
	_, err := truncated.Wait(t.Context())
	require.Equal(t, []any{pml.Status{Tag: 7, Count: 3}, true, nil}, peek(fits))
	require.Equal(t, []any{pml.Status{Tag: 7, Count: 2}, true, err}, peek(truncated))
	fits.Free()
	st, err := fits.Result()
	require.EqualError(t, err, "request is closed: it was freed")
	require.Equal(t, []any{noStatus, true, err}, peek(fits))
	require.Equal(t, noStatus, st)
}

func TestALoopThatTestsANilRequestEnds(t *testing.T) {
	for _, test := range []func(*pml.Request) (pml.Status, bool, error){(*pml.Request).Test, (*pml.Request).Peek} {
		st, done, _ := test(nil)
		require.Equal(t, []any{noStatus, true}, []any{st, done})
	}
}

func TestAListNamesItsFreedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const freed = "request is closed: it was freed"
		c := jobtest.Local(t, 2)[0]
		r, pending := must(c.Irecv(1, 0, nil)), must(c.Irecv(1, 1, nil))
		go func() { quiesce(); r.Free() }()
		indices, err := pml.WaitSome(t.Context(), r, pending, r)
		require.Equal(t, []int{0}, indices)
		require.EqualError(t, err, "request 0: "+freed)
		require.EqualError(t, errOf(pml.TestSome(nil, r)), "no request in the list is active; request 1: "+freed)
		require.EqualError(t, r.Start(), "start: "+freed)
		require.EqualError(t, pml.WaitAll(briefly(t), pending, r),
			"request 1: "+freed+"\nrequest 0: recv from rank 1, tag 1: context deadline exceeded (no message is waiting)")
	})
}
