// Ring passes a token once round the ranks of a job, and each adds its number.
// The one binary runs alone or under any launcher, over shared memory, TCP or NATS:
//
//	go build ./examples/ring
//	fairmatch run -n 4 ./ring
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
)

const tokenTag = 0

func main() {
	log.SetFlags(0)
	ctx := context.Background()
	job, err := launch.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(ring(ctx, job.Comm()), job.Close()); err != nil {
		log.Fatal(err)
	}
}

func ring(ctx context.Context, c *pml.Comm) error {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	if c.Rank() == 0 {
		if err := c.Send(ctx, next, tokenTag, []byte("0")); err != nil {
			return err
		}
	}
	token, _, err := pml.RecvNew[byte](ctx, c, previous, tokenTag)
	if err != nil {
		return err
	}
	fmt.Printf("rank %d of %d got the token: %s\n", c.Rank(), c.Size(), token)
	if c.Rank() == 0 {
		return nil
	}
	return c.Send(ctx, next, tokenTag, fmt.Appendf(token, " %d", c.Rank()))
}
