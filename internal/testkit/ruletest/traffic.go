package ruletest

import (
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// Sends and receives of the trial's size, which fail the test on an error.

func (t *trial) message(id int) []byte { return content(id, t.size) }
func (t *trial) buffer() []byte        { return blanks(t.size) }

func (t *trial) status(source, tag int) pml.Status {
	return pml.Status{Source: source, Tag: tag, Count: t.size}
}

func (t *trial) started(r *pml.Request, err error) *pml.Request {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
	return r
}

// isend starts to send message id.
func (t *trial) isend(c *pml.Comm, dst, tag, id int) *pml.Request {
	return t.isendBytes(c, dst, tag, t.message(id))
}

func (t *trial) isendBytes(c *pml.Comm, dst, tag int, buf []byte) *pml.Request {
	r := t.started(c.Isend(dst, tag, buf))
	t.sends = append(t.sends, r)
	return r
}

// sendsComplete waits for every isend so far.
func (t *trial) sendsComplete() {
	t.Helper()
	require.NoError(t, pml.WaitAll(t.ctx, t.sends...))
	t.sends = nil
}

// recv receives a message, and requires it to be the one wanted.
func (t *trial) recv(c *pml.Comm, source, tag int, want delivery) {
	t.Helper()
	require.Equal(t, want, t.recvAny(c, source, tag))
}

func (t *trial) recvAny(c *pml.Comm, source, tag int) delivery {
	t.Helper()
	buf := t.buffer()
	st, err := c.Recv(t.ctx, source, tag, buf)
	require.NoError(t, err)
	require.Equal(t, t.size, st.Count)
	return deliveryOf(st, buf)
}

// A receive is a request and its buffer.
type receive struct {
	*pml.Request
	buf []byte
}

func (t *trial) irecv(c *pml.Comm, source, tag int) receive {
	buf := t.buffer()
	return receive{t.started(c.Irecv(source, tag, buf)), buf}
}

func (t *trial) recvInit(c *pml.Comm, source, tag int) receive {
	buf := t.buffer()
	return receive{t.started(c.RecvInit(source, tag, buf)), buf}
}

// gets waits for r, and requires it to have got the message wanted.
func (t *trial) gets(r receive, want delivery) {
	t.Helper()
	st, err := r.Wait(t.ctx)
	require.NoError(t, err)
	require.Equal(t, t.size, st.Count)
	require.Equal(t, want, deliveryOf(st, r.buf))
}

func (t *trial) pending(r *pml.Request) {
	t.Helper()
	_, done, err := r.Test()
	require.NoError(t, err)
	require.False(t, done, "the request has completed")
}

// finds requires the very first probe to report this status.
func (t *trial) finds(c *pml.Comm, source, tag int, want pml.Status) {
	t.Helper()
	st, found, err := c.Iprobe(source, tag)
	require.NoError(t, err)
	require.True(t, found, "the probe found nothing")
	require.Equal(t, want, st)
}

func (t *trial) findsNothing(c *pml.Comm, source, tag int) {
	t.Helper()
	st, found, err := c.Iprobe(source, tag)
	require.NoError(t, err)
	require.False(t, found, "the probe found %+v", st)
}

func requestsOf(receives []receive) (requests []*pml.Request) {
	for _, r := range receives {
		requests = append(requests, r.Request)
	}
	return requests
}

func peerOf(c *pml.Comm, rank int) pml.PeerSnapshot {
	for _, p := range c.Endpoint().Snapshot().Peers {
		if p.Rank == rank {
			return p
		}
	}
	return pml.PeerSnapshot{Rank: rank}
}

// errOf drops a call's other result.
func errOf[T any](_ T, err error) error { return err }
