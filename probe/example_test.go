package probe_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
	"github.com/fairmatch/fairmatch/probe"
)

// Source 1 has a backlog when source 2's message comes, but does not keep it
// waiting.
func Example() {
	box := probe.New[string](policies.RoundRobin())
	defer box.Close()

	// The network's readers do this.
	for _, m := range []struct {
		source int
		text   string
	}{{1, "one"}, {1, "two"}, {1, "three"}, {2, "hello"}} {
		if err := box.Deliver(match.Envelope{Source: m.source, Size: len(m.text)}, m.text); err != nil {
			log.Fatal(err)
		}
	}

	for box.Len() > 0 {
		m, err := box.Mprobe(context.Background(), probe.AnySource, probe.AnyTag)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(m.Source, m.Value)
	}
	// Output:
	// 1 one
	// 2 hello
	// 1 two
	// 1 three
}
