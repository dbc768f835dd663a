package nats_test

import (
	"net"

	natsgo "github.com/nats-io/nats.go"
)

// A tap comes between a rank and its socket, to delay, cut or watch the traffic.
// Either hook may be nil.
type tap struct {
	afterRead   func()
	beforeWrite func(conn net.Conn, b []byte) (pass bool)
}

func (t tap) install(c *config) { c.client = append(c.client, natsgo.SetCustomDialer(t)) }

func (t tap) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return &tapped{conn, t}, nil
}

type tapped struct {
	net.Conn
	tap
}

func (t tapped) Read(b []byte) (int, error) {
	n, err := t.Conn.Read(b)
	if t.afterRead != nil {
		t.afterRead()
	}
	return n, err
}

func (t tapped) Write(b []byte) (int, error) {
	if t.beforeWrite != nil && !t.beforeWrite(t.Conn, b) {
		return len(b), nil
	}
	return t.Conn.Write(b)
}
