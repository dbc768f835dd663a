package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fairmatch/fairmatch/bench/internal/peer"
)

// A player is a contender that is running. It lives as long as the comparison, and
// sleeps while others play. Each of its processes connects to a socket, and then
// they trade lines:
//
//	process: NAME DEPTH           for each case that it has, and then an empty line
//	bench:   NAME DEPTH STEPS     prepare the case, and take this many steps twice
//	process: FIGURE NANOSECONDS   of the second round: one operation's time, and its own
//
// It exits when the socket is closed.
type player struct {
	contender
	cases []row
	steps map[row]int // that make a round long enough

	listener net.Listener
	conns    []net.Conn
	lines    []*bufio.Reader
	process  *os.Process
	exited   chan struct{}
	output   strings.Builder // to be read once it has exited
}

// shortestRound is long enough to have several collections of garbage in it.
const shortestRound = 30 * time.Millisecond

// startAll returns the players that it has started, even with an error.
func startAll(ctx context.Context, all []contender, dir string, isolate bool) (players []*player, err error) {
	for i, c := range all {
		p, err := c.start(ctx, filepath.Join(dir, strconv.Itoa(i)), isolate)
		if err != nil {
			return players, fmt.Errorf("start %s: %w", c.column, err)
		}
		players = append(players, p)
		if err := p.greet(); err != nil {
			return players, p.failure(err)
		}
	}
	return players, nil
}

func stopAll(players []*player) {
	for _, p := range players {
		p.stop()
	}
}

func (c contender) start(ctx context.Context, socket string, isolate bool) (*player, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	args := slices.Clone(c.command)
	if args[slices.Index(args, socketArgument)] = socket; isolate {
		args = peer.Isolated(args...)
	}
	p := &player{contender: c, steps: map[row]int{}, listener: listener, exited: make(chan struct{})}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	peer.InterruptOnCancel(cmd)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	p.process = cmd.Process
	go func() {
		_ = cmd.Wait() // the socket shows a failure, and the output says why
		_ = listener.Close()
		close(p.exited)
	}()
	return p, nil
}

// greet waits for the player's processes, and learns its cases.
func (p *player) greet() error {
	for range p.processes {
		conn, err := p.listener.Accept()
		if err != nil {
			return errors.New("it has exited")
		}
		lines := bufio.NewReader(conn)
		p.conns, p.lines, p.cases = append(p.conns, conn), append(p.lines, lines), nil
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				return err
			} else if line == "\n" {
				break
			}
			var at row
			if _, err := fmt.Sscan(line, &at.name, &at.depth); err != nil {
				return fmt.Errorf("bad case %q: %w", line, err)
			}
			p.cases = append(p.cases, row{at.name + p.suffix, at.depth})
		}
	}
	return nil
}

// measure returns the figure of one round. The first time, it finds how many steps
// make one. After that it keeps every round, so that none is dropped for being
// fast, but makes the next one longer if this was too short.
func (p *player) measure(at row) (float64, error) {
	steps, known := p.steps[at]
	for steps = max(steps, 1); ; {
		figure, spent, err := p.round(at, steps)
		if err != nil || !at.timed() {
			return figure, err
		}
		if spent < shortestRound {
			const leap = 30 // a short round says little about a much longer one
			steps = 1 + int(float64(steps)*min(float64(shortestRound)/float64(spent), leap))
		}
		if p.steps[at] = steps; known {
			return figure, nil
		}
		known = spent > shortestRound/4
	}
}

// round returns the result of the process that took longest.
func (p *player) round(at row, steps int) (figure float64, spent time.Duration, err error) {
	for _, conn := range p.conns {
		if _, err := fmt.Fprintln(conn, strings.TrimSuffix(at.name, p.suffix), at.depth, steps); err != nil {
			return 0, 0, p.failure(err)
		}
	}
	for _, lines := range p.lines {
		var its float64
		var took time.Duration
		if _, err := fmt.Fscanln(lines, &its, &took); err != nil {
			return 0, 0, p.failure(fmt.Errorf("no figure for %s: %w", at.name, err))
		}
		figure, spent = max(figure, its), max(spent, took)
	}
	return figure, spent, nil
}

func (p *player) failure(cause error) error {
	p.stop()
	return fmt.Errorf("%s: %w\n%s", p.column, cause, &p.output)
}

// stop returns once the player has exited.
func (p *player) stop() {
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		select {
		case <-p.exited:
		case <-time.After(peer.Grace):
			_ = p.process.Signal(signal)
		}
	}
	<-p.exited
}
