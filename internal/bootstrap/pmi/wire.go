package pmi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// maxCommand is the size of Slurm's buffer, which it fills with a single read.
const maxCommand = 1024

var errNoAnswer = errors.New("the launcher did not answer")

// A reply is the key=value words of one line from the launcher.
type reply map[string]string

func parse(line string) reply {
	r := reply{}
	for word := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(word, "=")
		r[name] = value
	}
	return r
}

// ok allows for replies that leave out rc, and for Slurm's name service, which
// reports in info instead.
func (r reply) ok() bool {
	return (r["rc"] == "" || r["rc"] == "0") && (r["info"] == "" || r["info"] == "ok")
}

// call is exchange, but a refusal is an error.
func (c *Client) call(ctx context.Context, want, command string, args ...string) (reply, error) {
	r, err := c.exchange(ctx, want, command, args...)
	if err == nil && !r.ok() {
		return nil, fmt.Errorf("PMI %s: the launcher refused: %s", command, strings.TrimSpace("rc="+r["rc"]+" "+r["msg"]))
	}
	return r, err
}

// exchange sends a command, and reads the reply called want. Its errors quote
// neither, since a value may be the job's secret.
func (c *Client) exchange(ctx context.Context, want, command string, args ...string) (reply, error) {
	line := strings.Join(append([]string{"cmd=" + command}, args...), " ") + "\n"
	if len(line) >= maxCommand {
		return nil, fmt.Errorf("PMI %s: the command takes %d bytes, and the limit is %d", command, len(line), maxCommand-1)
	}
	answer, err := c.roundTrip(ctx, line)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("PMI %s: %w: %w", command, errNoAnswer, ctx.Err())
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, fmt.Errorf("PMI %s: the answer has no end of line in %d bytes", command, len(answer))
	case err != nil && command == "init":
		return nil, fmt.Errorf("PMI init: the launcher has hung up, as it does once this rank has joined or used MPI: %w", err)
	case err != nil:
		return nil, fmt.Errorf("PMI %s: the launcher has hung up: %w", command, err)
	}
	r := parse(string(answer))
	if r["cmd"] != want {
		return nil, fmt.Errorf("PMI %s: the launcher answered %q, not %q", command, r["cmd"], want)
	}
	return r, nil
}

// roundTrip sends line in one write. It leaves the connection with no deadline.
func (c *Client) roundTrip(ctx context.Context, line string) ([]byte, error) {
	// Setting a deadline fails only on a closed connection, as then does the rest.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.conn.SetDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	defer func() {
		if !stop() {
			<-interrupted
			_ = c.conn.SetDeadline(time.Time{})
		}
	}()
	if _, err := io.WriteString(c.conn, line); err != nil {
		return nil, err
	}
	return c.lines.ReadSlice('\n')
}
