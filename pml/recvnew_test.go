package pml_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/replay"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
	"github.com/fairmatch/fairmatch/pml"
)

const stalledSize = 3 * pml.MaxPayload

// stallRecvNew has rank 1 send message 1 with tag 7, and stop after one fragment, so that a
// RecvNew of rank 0 gives up. Around is called before and after that send.
func stallRecvNew(t *testing.T, net *steppedNetwork, posted bool, around func(after bool)) {
	t.Helper()
	failed := make(chan error, 1)
	receive := func() {
		go func() {
			_, _, err := pml.RecvNew[byte](briefly(t), net.comms[0], pml.AnySource, 7)
			failed <- err
		}()
		synctest.Wait()
	}
	if posted {
		receive()
	}
	around(false)
	must(net.comms[1].Isend(0, 7, numbered(1, stalledSize)))
	around(true)
	if net.flush(1, 0); !posted {
		receive()
	}
	synctest.Wait()
	net.flush(0, 1)
	net.step(1, 0)
	err := <-failed
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "bytes have moved); the message waits for the next receive")
}

func TestAMessageThatRecvNewGaveUpGoesToAnyKindOfReceive(t *testing.T) {
	into := func(receive func(ctx context.Context, c *pml.Comm, buf []byte) (pml.Status, error)) func(context.Context, *pml.Comm) ([]byte, pml.Status, error) {
		return func(ctx context.Context, c *pml.Comm) ([]byte, pml.Status, error) {
			buf := make([]byte, stalledSize)
			st, err := receive(ctx, c, buf)
			return buf, st, err
		}
	}
	for name, receive := range map[string]func(context.Context, *pml.Comm) ([]byte, pml.Status, error){
		"RecvNew": func(ctx context.Context, c *pml.Comm) ([]byte, pml.Status, error) {
			return pml.RecvNew[byte](ctx, c, pml.AnySource, 7)
		},
		"RecvNew of another type": func(ctx context.Context, c *pml.Comm) ([]byte, pml.Status, error) {
			s, st, err := pml.RecvNew[complex128](ctx, c, 1, pml.AnyTag)
			return pml.Bytes(s), st, err
		},
		"Recv": into(func(ctx context.Context, c *pml.Comm, buf []byte) (pml.Status, error) { return c.Recv(ctx, 1, 7, buf) }),
		"Probe and Recv": into(func(ctx context.Context, c *pml.Comm, buf []byte) (pml.Status, error) {
			st := must(c.Probe(ctx, pml.AnySource, pml.AnyTag))
			return c.Recv(ctx, st.Source, st.Tag, buf[:st.Count])
		}),
		"Mprobe": into(func(ctx context.Context, c *pml.Comm, buf []byte) (pml.Status, error) {
			return must(c.Mprobe(ctx, 1, 7)).Recv(ctx, buf)
		}),
		"Improbe": into(func(ctx context.Context, c *pml.Comm, buf []byte) (pml.Status, error) {
			msg, _, _ := c.Improbe(pml.AnySource, 7)
			return msg.Recv(ctx, buf)
		}),
		"a set": into(func(ctx context.Context, c *pml.Comm, buf []byte) (pml.Status, error) {
			r := must(c.RecvInit(pml.AnySource, 7, buf))
			set := pml.NewRequestSet(r)
			_ = r.Start()
			_, st, err := set.Wait(ctx)
			return st, err
		}),
	} {
		for _, resumed := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					net := newSteppedNetwork(t, 2)
					c := net.comms[0]
					stallRecvNew(t, net, resumed, func(after bool) {
						if after {
							must(net.comms[1].Isend(0, 7, numbered(2, 4)))
						}
					})
					require.Len(t, c.Endpoint().Snapshot().Comms[0].Unexpected, 2)
					if resumed {
						net.run(net.step)
					} else {
						go func() { quiesce(); net.run(net.step) }()
					}
					data, st, err := receive(t.Context(), c)
					require.NoError(t, err)
					require.Equal(t, pml.Status{Source: 1, Tag: 7, Count: stalledSize}, st)
					require.Equal(t, 1, numberOf(data))
					data, _, _ = pml.RecvNew[byte](t.Context(), c, 1, 7)
					require.Equal(t, 2, numberOf(data))
					require.Empty(t, c.Endpoint().Snapshot().Comms[0].Unexpected)
				})
			})
		}
	}
}

func TestAMessageThatRecvNewGaveUpKeepsItsPlaceAmongOtherTags(t *testing.T) {
	for _, posted := range []bool{false, true} {
		for _, source := range []int{1, pml.AnySource} {
			synctest.Test(t, func(t *testing.T) {
				net := newSteppedNetwork(t, 2)
				stallRecvNew(t, net, posted, func(after bool) {
					must(net.comms[1].Isend(0, 8, numbered(map[bool]int{true: 2}[after], 4)))
				})
				net.run(net.step)
				for want := range 3 {
					data, _, err := pml.RecvNew[byte](t.Context(), net.comms[0], source, pml.AnyTag)
					require.NoError(t, err)
					require.Equal(t, want, numberOf(data))
				}
			})
		}
	}
}

func TestASenderThatStoppedDuringARecvNewHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 3)
		next := func() int {
			data, _, _ := pml.RecvNew[byte](briefly(t), net.comms[0], pml.AnySource, 7)
			return numberOf(data)
		}
		stallRecvNew(t, net, true, func(bool) {})
		require.Equal(t, -1, next(), "it times out again")
		for range 5 {
			must(net.comms[2].Isend(0, 7, numbered(2, 4)))
		}
		net.flush(2, 0)
		require.Equal(t, []int{2, 2}, []int{next(), next()})
		net.run(net.step)
		require.Equal(t, []int{2, 1, 2, 2}, []int{next(), next(), next(), next()}, "nor does it starve once it has come")
	})
}

func TestAMessageThatRecvNewGivesUpGoesToWhoeverWaitsAlready(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 2)
		var other, r *pml.Request
		buf := make([]byte, 100)
		stallRecvNew(t, net, true, func(after bool) {
			if after {
				other, r = must(net.comms[0].Irecv(1, 8, nil)), must(net.comms[0].Irecv(1, 7, buf))
			}
		})
		net.run(net.step)
		require.ErrorIs(t, errOf(r.Wait(t.Context())), pml.ErrTruncated)
		require.Equal(t, 1, numberOf(buf))
		require.False(t, isDone(other))
	})
}

func TestAMessageThatRecvNewGaveUpFailsWithItsSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newSteppedNetwork(t, 3)
		stallRecvNew(t, net, false, func(bool) {})
		r := must(net.comms[0].Irecv(pml.AnySource, 7, nil))
		net.ranks[0].Left(1, nil)
		require.EqualError(t, errOf(r.Wait(t.Context())), "recv from rank 1, tag 7: rank 1 has closed")
	})
}

// endsOnceBegun lets a call begin, but not wait.
type endsOnceBegun struct {
	context.Context
	begun bool
}

func (c *endsOnceBegun) Err() (err error) {
	if c.begun {
		err = context.DeadlineExceeded
	}
	c.begun = true
	return err
}

func TestRecvNewsThatGiveUpAtRandomKeepEachSourcesOrder(t *testing.T) {
	for seed, p := range slices.Repeat(policyname.All(), 4) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			var trace bytes.Buffer
			net := newSteppedNetwork(t, 3, pml.WithPolicy(p.Policy), pml.WithTrace(0, &trace))
			type sent struct{ number, tag int }
			var unreceived [3][]sent
			const n = 60
			for number := range n {
				source, tag := 1+random.IntN(2), random.IntN(2)
				must(net.comms[source].Isend(0, tag, numbered(number, []int{4, large}[random.IntN(2)])))
				unreceived[source] = append(unreceived[source], sent{number, tag})
			}
			for left, tries := n, 0; left > 0; tries++ {
				require.Less(t, tries, 100*n, "a message is lost")
				if peer := 1 + random.IntN(2); random.IntN(2) == 0 {
					net.step(0, peer)
				} else {
					net.step(peer, 0)
					net.step(peer, 0)
				}
				source, tag := []int{pml.AnySource, 1, 2}[random.IntN(3)], random.IntN(3)-1
				data, st, err := pml.RecvNew[byte](&endsOnceBegun{Context: t.Context()}, net.comms[0], source, tag)
				if err != nil {
					require.ErrorIs(t, err, context.DeadlineExceeded)
					continue
				}
				queue := unreceived[st.Source]
				i := slices.IndexFunc(queue, func(m sent) bool { return tag == pml.AnyTag || tag == m.tag })
				require.Equal(t, queue[i], sent{numberOf(data), st.Tag}, "seed %d", seed)
				unreceived[st.Source] = slices.Delete(queue, i, i+1)
				left--
			}
			net.comms[0].Endpoint().Snapshot()
			require.Empty(t, must(audit.Trace(tracefile.Read("trace", bytes.NewReader(trace.Bytes())))).Findings)
			require.Zero(t, must(replay.Trace(tracefile.Read("trace", &trace), []policyname.Named{p})).Differences, p.Name)
		})
	}
}

// The policy chooses a source, and that source's unfinished message answers in the engine's stead.
func TestAChoiceThatAnUnfinishedMessageAnswersIsTraced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var trace bytes.Buffer
		net := newSteppedNetwork(t, 3, pml.WithTrace(0, &trace))
		c, buf := net.comms[0], make([]byte, stalledSize)
		stallRecvNew(t, net, false, func(after bool) {
			if after {
				must(net.comms[1].Isend(0, 7, numbered(2, 4)))
			}
		})
		net.run(net.step)
		require.Equal(t, stalledSize, must(c.Recv(t.Context(), pml.AnySource, 7, buf)).Count)
		must(net.comms[2].Isend(0, 7, numbered(3, 4)))
		net.run(net.step)
		must(c.Recv(t.Context(), pml.AnySource, 7, buf))
		requireTraceHolds(t, c, &trace)
	})
}
