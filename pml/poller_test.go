package pml_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
)

// A lazyLink is one end of a pair of ranks. It delivers only when it is polled.
type lazyLink struct {
	rank     int
	other    *lazyLink
	receiver pml.Receiver
	inbox    []pml.Header
	rests    int
}

func (l *lazyLink) Rank() int                  { return l.rank }
func (l *lazyLink) Size() int                  { return 2 }
func (l *lazyLink) Start(r pml.Receiver) error { l.receiver = r; return nil }
func (l *lazyLink) Close() error               { return nil }
func (l *lazyLink) Rest()                      { l.rests++ }

func (l *lazyLink) Send(_ int, h pml.Header, _ []byte) error {
	l.other.inbox = append(l.other.inbox, h)
	return nil
}

func (l *lazyLink) Poll() {
	inbox := l.inbox
	l.inbox = nil
	for _, h := range inbox {
		_ = l.receiver.Deliver(l.other.rank, h, nil)
	}
}

// unpolled returns rank 0, with an empty message that its transport holds.
func unpolled(t *testing.T) (*pml.Comm, *lazyLink) {
	t.Helper()
	here, there := &lazyLink{rank: 0}, &lazyLink{rank: 1}
	here.other, there.other = there, here
	receiver, err := pml.New(here)
	require.NoError(t, err)
	sender, err := pml.New(there)
	require.NoError(t, err)
	require.NoError(t, sender.Comm().Send(t.Context(), 0, 7, nil))
	return receiver.Comm(), here
}

func TestACallThatDoesNotBlockPollsBeforeItSaysNo(t *testing.T) {
	irecv := func(c *pml.Comm) *pml.Request {
		r, err := c.Irecv(1, 7, nil)
		require.NoError(t, err)
		return r
	}
	for name, try := range map[string]func(*pml.Comm) (bool, error){
		"Iprobe":   func(c *pml.Comm) (bool, error) { _, ok, err := c.Iprobe(pml.AnySource, 7); return ok, err },
		"Improbe":  func(c *pml.Comm) (bool, error) { _, ok, err := c.Improbe(1, 7); return ok, err },
		"Test":     func(c *pml.Comm) (bool, error) { _, ok, err := irecv(c).Test(); return ok, err },
		"TestAny":  func(c *pml.Comm) (bool, error) { _, _, ok, err := pml.TestAny(nil, irecv(c)); return ok, err },
		"TestSome": func(c *pml.Comm) (bool, error) { some, err := pml.TestSome(irecv(c)); return len(some) == 1, err },
		"TestAll":  func(c *pml.Comm) (bool, error) { return pml.TestAll(irecv(c)) },
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := unpolled(t)
			ok, err := try(c)
			require.NoError(t, err)
			require.True(t, ok)
		})
	}
}

func TestADoneChannelTellsThePollerThatNobodyWillPoll(t *testing.T) {
	c, link := unpolled(t)
	r, err := c.Irecv(1, 7, nil)
	require.NoError(t, err)
	r.Done()
	require.Equal(t, 1, link.rests)
}
