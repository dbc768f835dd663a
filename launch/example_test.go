package launch_test

import (
	"context"
	"fmt"
	"log"

	natsgo "github.com/nats-io/nats.go"

	"github.com/fairmatch/fairmatch/launch"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/policies"
)

// Started alone, as here, a program is a job of one.
func Example() {
	ctx := context.Background()
	job, err := launch.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()

	c := job.Comm()
	fmt.Printf("rank %d of %d\n", c.Rank(), c.Size())
	// Output: rank 0 of 1
}

// One set of options serves whichever transport the job is started on.
func ExampleJoin_options() {
	ctx := context.Background()
	job, err := launch.Join(ctx,
		launch.WithPML(pml.WithPolicy(policies.AgeOrdered())),
		launch.WithTLS(nil),
		launch.WithNATS(natsgo.UserCredentials("job.creds"), natsgo.RootCAs("ca.pem")),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	fmt.Println(job.Comm().Size())
	// Output: 1
}
