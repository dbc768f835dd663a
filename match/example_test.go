package match_test

import (
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/match"
	"github.com/fairmatch/fairmatch/policies"
)

// Messages and receives carry whatever the runtime needs; here, strings.
func Example() {
	e := match.New[string, string](policies.RoundRobin())

	// These arrive first, so they wait in the unexpected queue.
	for i, source := range []int{1, 1, 1, 2} {
		if _, _, err := e.Arrive(match.Envelope{Source: source, Tag: 7}, fmt.Sprint("message ", i)); err != nil {
			log.Fatal(err)
		}
	}

	// Source 2 does not have to wait for the whole of source 1's backlog.
	for {
		message, env, ticket, err := e.Post(match.AnySource, 7, "the last receive")
		if err != nil {
			log.Fatal(err)
		}
		if ticket.Posted() {
			break
		}
		fmt.Println(message, "from source", env.Source)
	}

	// One receive found nothing and was posted, so the next arrival goes to it.
	receive, matched, err := e.Arrive(match.Envelope{Source: 3, Tag: 7}, "message 4")
	fmt.Println(receive, matched, err)
	// Output:
	// message 0 from source 1
	// message 3 from source 2
	// message 1 from source 1
	// message 2 from source 1
	// the last receive true <nil>
}

func ExampleEngine_Cancel() {
	e := match.New[[]byte, string](policies.RoundRobin())
	_, _, ticket, err := e.Post(3, match.AnyTag, "my receive")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(e.Cancel(ticket))
	_, again := e.Cancel(ticket)
	fmt.Println(again)
	// Output:
	// my receive true
	// false
}
