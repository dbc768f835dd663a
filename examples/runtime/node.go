package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/probe"
)

// A message is a call or its reply. The mailbox never looks inside one.
type message struct {
	method, text string
	replyTag     int
	err          error
}

// Calls share one tag, and each reply has a tag of its own.
const callTag = 0

// A node is safe for goroutines, because its mailbox is.
type node struct {
	id    int
	peers []*node
	box   *probe.Mailbox[message]
	calls atomic.Uint32
}

type (
	method func(caller int, argument string) string
	// A future waits for a call's result, which it gives once.
	future func(context.Context) (string, error)
)

func newCluster(n int) []*node {
	nodes := make([]*node, n)
	for id := range nodes {
		nodes[id] = &node{id: id, peers: nodes, box: probe.New[message](policies.RoundRobin())}
	}
	return nodes
}

// send is the network. Over a real one, the reader of each connection would
// call Deliver.
func (n *node) send(to, tag int, m message) error {
	return n.peers[to].box.Deliver(match.Envelope{Source: n.id, Tag: tag, Size: len(m.text)}, m)
}

func (n *node) call(server int, method, argument string) (future, error) {
	tag := 1 + int(n.calls.Add(1)%match.MaxTag)
	if err := n.send(server, callTag, message{method: method, text: argument, replyTag: tag}); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (string, error) {
		reply, err := n.box.Mprobe(ctx, server, tag)
		return reply.Value.text, errors.Join(err, reply.Value.err)
	}, nil
}

// serve answers calls until the mailbox is closed and has none left. Any number
// of goroutines may run it.
func (n *node) serve(ctx context.Context, methods map[string]method) error {
	for {
		call, err := n.box.Mprobe(ctx, probe.AnySource, callTag)
		if errors.Is(err, probe.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		var reply message
		if method, ok := methods[call.Value.method]; ok {
			reply.text = method(call.Source, call.Value.text)
		} else {
			reply.err = fmt.Errorf("node %d has no method %q", n.id, call.Value.method)
		}
		_ = n.send(call.Source, call.Value.replyTag, reply) // a caller that has closed wants no reply
	}
}
