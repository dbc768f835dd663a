package supervise

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// lingerTime is how long a rank's children may go on writing once it has ended.
// One may be a filter, such as tee, with the rank's last lines still in hand.
const lingerTime = time.Second

// An exit is how a rank ended.
type exit struct {
	rank, status int
	how          string
}

func exitOf(rank int, state *os.ProcessState, err error) exit {
	if state == nil {
		return exit{rank, 1, "was lost: " + err.Error()}
	}
	if ws, ok := state.Sys().(syscall.WaitStatus); ok && ws.Signaled() {
		return exit{rank, 128 + int(ws.Signal()), fmt.Sprintf("was ended by signal %d (%v)", ws.Signal(), ws.Signal())}
	}
	return exit{rank, state.ExitCode(), fmt.Sprint("exited with status ", state.ExitCode())}
}

func (s *supervisor) start(rank int, guard *guard) error {
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Env = s.Env(rank)
	if rank == 0 && s.Stdin != nil {
		cmd.Stdin = s.Stdin
	}
	label := ""
	if s.Labels {
		label = fmt.Sprintf("[%*d] ", len(strconv.Itoa(s.Size-1)), rank)
	}

	var pipes []*pipe
	var copying sync.WaitGroup
	for _, stream := range []struct {
		from *io.Writer
		to   io.Writer
	}{{&cmd.Stdout, s.Stdout}, {&cmd.Stderr, s.Stderr}} {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		// The rank has its own copy, whose closing ends the reader.
		defer w.Close()
		p := &pipe{file: r}
		*stream.from, pipes = w, append(pipes, p)
		copying.Go(func() {
			defer r.Close()
			copyLines(p, label, func(lines []byte) { s.write(stream.to, lines) })
		})
	}
	copied := make(chan struct{})
	s.writers.Go(func() { copying.Wait(); close(copied) })

	p, err := guard.start(cmd)
	if err != nil {
		return err
	}
	s.running[rank] = p
	s.writers.Go(func() {
		err := cmd.Wait()
		e := exitOf(rank, cmd.ProcessState, err)
		s.exits <- e

		select {
		case <-copied:
		case <-time.After(lingerTime):
		}
		guard.release(p)
		for _, p := range pipes {
			p.drain()
		}
		<-copied
		if e.status != 0 {
			s.say("rank %d %s", rank, e.how)
		}
	})
	return nil
}
