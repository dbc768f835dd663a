// Runtime is a small runtime for remote calls that links only package probe: it
// has its own message type, and its own network, which is a method call.
//
//	go run ./examples/runtime
//
// One client floods a server with calls, and two others make one each. The
// mailbox serves them in turn, and gives each reply to the call that it answers.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	const server = 0
	nodes := newCluster(4)

	var replies []future
	for _, c := range []struct {
		client int
		word   string
	}{{1, "spam"}, {1, "spam"}, {1, "spam"}, {2, "eggs"}, {3, "ham"}} {
		reply, err := nodes[c.client].call(server, "shout", c.word)
		if err != nil {
			return err
		}
		replies = append(replies, reply)
	}

	// What waits in a closed mailbox can still be taken, so serve drains it.
	nodes[server].box.Close()
	err := nodes[server].serve(ctx, map[string]method{
		"shout": func(caller int, word string) string {
			fmt.Printf("serving node %d\n", caller)
			return strings.ToUpper(word)
		},
	})
	if err != nil {
		return err
	}

	results := make([]string, len(replies))
	for i, reply := range replies {
		if results[i], err = reply(ctx); err != nil {
			return err
		}
	}
	fmt.Println(results)
	return nil
}
