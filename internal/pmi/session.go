package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// maxCommand is the size of Slurm's buffer, which it fills with a single read.
const maxCommand = 1024

type session struct {
	conn  Conn
	lines *bufio.Reader
	size  int
	space string // the name of the job's key-value space

	published, inBarrier bool
}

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
func (s *session) call(want, command string, args ...string) (reply, error) {
	r, err := s.exchange(want, command, args...)
	if err == nil && !r.ok() {
		return nil, fmt.Errorf("PMI %s: the launcher refused: %s", command, strings.TrimSpace("rc="+r["rc"]+" "+r["msg"]))
	}
	return r, err
}

// exchange sends a command in one write, and reads the reply called want. Its
// errors quote no arguments, since a value may hold the job's secret.
func (s *session) exchange(want, command string, args ...string) (reply, error) {
	line := strings.Join(append([]string{"cmd=" + command}, args...), " ") + "\n"
	if len(line) >= maxCommand {
		return nil, fmt.Errorf("PMI %s: the command takes %d bytes, and the limit is %d", command, len(line), maxCommand-1)
	}
	var answer []byte
	_, err := io.WriteString(s.conn, line)
	if err == nil {
		answer, err = s.lines.ReadSlice('\n')
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("PMI %s: the launcher did not answer", command)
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
