package nats_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/nats"
)

// runRank is what each process of the job does.
func runRank(ctx context.Context, url, secret string, rank, size int) error {
	transport, err := nats.Join(ctx, url, rank, size, secret)
	if err != nil {
		return err
	}
	defer transport.Close()
	endpoint, err := pml.New(transport)
	if err != nil {
		return err
	}
	defer endpoint.Close()
	c := endpoint.Comm()

	if rank == 1 {
		return c.Send(ctx, 0, 7, []byte("hello"))
	}
	text, st, err := pml.RecvNew[byte](ctx, c, pml.AnySource, 7)
	if err == nil {
		fmt.Printf("%s from rank %d\n", text, st.Source)
	}
	return err
}

// Two goroutines stand in for processes, and an embedded server for a cluster.
func Example() {
	cluster, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true})
	if err != nil {
		log.Fatal(err)
	}
	cluster.Start()
	defer cluster.Shutdown()
	if !cluster.ReadyForConnections(time.Minute) {
		log.Fatal("the server did not start")
	}

	job, ctx := errgroup.WithContext(context.Background())
	for rank := range 2 {
		job.Go(func() error { return runRank(ctx, cluster.ClientURL(), "a long random text", rank, 2) })
	}
	if err := job.Wait(); err != nil {
		fmt.Println(err)
	}
	// Output: hello from rank 1
}
