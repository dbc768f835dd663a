package nats

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

const stubURL = "nats://127.0.0.1:1" // which is never dialed

// A stub is a server in memory for one client, so that a test can run in a bubble. It passes
// nothing on, and notes what the client says after each handshake.
type stub struct {
	mu         sync.Mutex
	maxPayload int
	hung       bool // it answers no ping but a handshake's
	conn       net.Conn
	commands   []command
}

type command struct {
	at      time.Time
	verb    string // or DIAL
	subject string
	data    []byte
}

func (s *stub) option() Option { return WithClient(natsgo.SetCustomDialer(s), natsgo.SkipHostLookup()) }

func (s *stub) Dial(_, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.commands = far, append(s.commands, command{at: time.Now(), verb: "DIAL"})
	s.announce(s.maxPayload)
	go s.serve(bufio.NewReader(far))
	return near, nil
}

func (s *stub) say(format string, args ...any) { go fmt.Fprintf(s.conn, format+"\r\n", args...) }

func (s *stub) announce(maxPayload int) { s.say(`INFO {"proto":1,"max_payload":%d}`, maxPayload) }

func (s *stub) serve(r *bufio.Reader) {
	for greeted := false; ; {
		line, err := r.ReadString('\n')
		if err != nil {
			return
		}
		words := strings.Fields(line)
		c := command{at: time.Now(), verb: words[0]}
		if c.verb == "PUB" || c.verb == "SUB" {
			c.subject = words[1]
		}
		if c.verb == "PUB" {
			n, _ := strconv.Atoi(words[2])
			c.data = make([]byte, n)
			_, _ = io.ReadFull(r, c.data)
			_, _ = r.Discard(2)
		}
		s.mu.Lock()
		if greeted {
			s.commands = append(s.commands, c)
		}
		if c.verb == "PING" && (!s.hung || !greeted) {
			s.say("PONG")
			greeted = true
		}
		s.mu.Unlock()
	}
}

// heard returns what the client has done since the last call.
func (s *stub) heard() (commands []command) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	commands, s.commands = s.commands, nil
	return commands
}

// connectToStub returns a rank of a job of three, which has yet to begin its bootstrap.
func connectToStub(t *testing.T, s *stub, rank int, options ...Option) *Transport {
	c, err := configure(stubURL, rank, 3, "secret", append(options, s.option()))
	require.NoError(t, err)
	transport := newTransport(c)
	require.NoError(t, transport.connect(t.Context()))
	s.heard()
	return transport
}
