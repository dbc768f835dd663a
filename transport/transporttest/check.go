package transporttest

import (
	"fmt"
	"testing"

	"github.com/fairmatch/fairmatch/internal/testkit/family"
	"github.com/fairmatch/fairmatch/pml"
)

// Check fails the test if [Verify] finds a broken promise.
func Check(t testing.TB, newJob func(n int) ([]pml.Transport, error)) {
	t.Helper()
	if err := Verify(newJob); err != nil {
		t.Fatal(err)
	}
}

// Verify returns an error that describes the first promise that the transport
// breaks, or nil. A transport that does nothing for 30 seconds has hung.
//
// NewJob returns the transports of a new job of n ranks, in order of rank and
// not yet started. Verify closes them. The goroutines that newJob starts count
// as theirs, so start a server that outlives them beforehand.
func Verify(newJob func(n int) ([]pml.Transport, error)) error {
	for _, p := range promises {
		if err := p.verify(newJob); err != nil {
			return fmt.Errorf("transporttest: %s: %w", p.name, err)
		}
	}
	return nil
}

// A promise is a script for a fresh job. The job itself watches for what must
// hold throughout, so a script only has to provoke it.
type promise struct {
	name   string
	ranks  int
	script func(*job)
}

var promises = []promise{
	{"a job of one", 1, (*job).startAll},
	{"packets of every size", 3, everySize},
	{"packets sent before Start", 3, beforeStart},
	{"bursts between all ranks", 4, bursts},
	{"goroutines that share a transport", 2, sharedSender},
	{"sends from the Receiver", 3, sendsFromReceiver},
	{"a peer that has not started", 2, absentPeer},
	{"a peer that is not reading", 2, stalledPeer},
	{"a source that is refused", 3, refusedSource},
	{"polling", 3, polling},
	{"Close after a burst", 2, closeAfterBurst},
	{"Close with peers of every kind", 4, closeTellsPeers},
	{"Close during a delivery", 2, closeDuringDelivery},
	{"Close during sends", 3, closeDuringSends},
	{"Close without Start", 2, func(*job) {}},
}

func (p promise) verify(newJob func(n int) ([]pml.Transport, error)) error {
	j := &job{goroutines: family.New()}
	j.run(func() {
		j.open(newJob, p.ranks)
		p.script(j)
	})
	j.run(j.closeAll)
	if err := j.failure(); err != nil {
		return err
	}
	if err := j.goroutines.Gone(); err != nil {
		return err
	}
	return j.failure()
}
