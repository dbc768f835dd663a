package launch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
)

// Given this argument, the test binary is a rank that runs survive.
const surviveArgument = "survive"

// atExit has what must be undone after the last test.
var atExit []func()

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == surviveArgument {
		if err := survive(context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		for _, undo := range atExit {
			undo()
		}
		os.Exit(status)
	}))
}

// survive is a job of four. Its last rank sends large messages without pause,
// and is killed. The others say what they saw, and go on without it.
func survive(ctx context.Context) error {
	const victim, dataTag, ringTag = 3, 0, 1
	job, err := launch.Join(ctx, launch.WithPeerTimeout(4*time.Second))
	if err != nil {
		return err
	}
	defer job.Close()
	c, message := job.Comm(), bytes.Repeat([]byte("fairmatch"), 1<<19)

	if c.Rank() == victim {
		// When a second message has got through to each, more are under way.
		var second []*pml.Request
		for i := range 100 * victim {
			request, err := c.Isend(i%victim, dataTag, message)
			if err != nil {
				return err
			}
			if i/victim == 1 {
				second = append(second, request)
			}
		}
		self, err := os.FindProcess(os.Getpid())
		return errors.Join(err, pml.WaitAll(ctx, second...), self.Kill())
	}

	for buf := make([]byte, len(message)); err == nil; clear(buf) {
		if _, err = c.Recv(ctx, victim, dataTag, buf); err == nil && !bytes.Equal(buf, message) {
			return errors.New("part of a message passed for the whole")
		}
	}
	fmt.Println(err)

	got := make([]byte, 1)
	if _, err := c.Sendrecv(ctx, (c.Rank()+1)%victim, ringTag, []byte{byte(c.Rank())}, pml.AnySource, ringTag, got); err != nil {
		return err
	}
	fmt.Println("then heard from", got[0])
	return nil
}
