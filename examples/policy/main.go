// Command policy runs a job under a policy of its own. The policy is in
// line.go, and line_test.go checks that it starves nobody.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/pml"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	world, err := pml.NewLocal(4, pml.WithPolicy(waitInLine{}))
	if err != nil {
		return err
	}
	defer world.Close()

	senders := []int{3, 3, 3, 3, 1, 1, 2}
	for _, rank := range senders {
		if err := world.Comm(rank).Send(ctx, 0, 0, nil); err != nil {
			return err
		}
	}
	var served []int
	for range senders {
		st, err := world.Comm(0).Recv(ctx, pml.AnySource, pml.AnyTag, nil)
		if err != nil {
			return err
		}
		served = append(served, st.Source)
	}
	fmt.Println("sent by    ", senders)
	fmt.Println("served from", served)
	return nil
}
