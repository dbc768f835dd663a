// Hello is the README's program. Rank 1 has a backlog when rank 2's message
// comes, but does not keep it waiting.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/pml"
)

const tag = 7

func main() {
	ctx := context.Background()
	world, err := pml.NewLocal(3) // three ranks in this process
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()

	for _, rank := range []int{1, 1, 1, 2} {
		if err := world.Comm(rank).Send(ctx, 0, tag, []byte("hello")); err != nil {
			log.Fatal(err)
		}
	}
	buf := make([]byte, 64)
	for range 4 {
		st, err := world.Comm(0).Recv(ctx, pml.AnySource, tag, buf)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s from rank %d\n", buf[:st.Count], st.Source)
	}
}
