package tcp_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// Two ranks, which would usually be two processes.
func Example() {
	const size = 2
	secret := rand.Text()

	var transports []*tcp.Transport
	var addresses []string
	for rank := range size {
		t, err := tcp.Listen(rank, size, secret)
		if err != nil {
			log.Fatal(err)
		}
		transports, addresses = append(transports, t), append(addresses, t.Addr())
	}

	var comms []*pml.Comm
	for _, t := range transports {
		if err := t.SetPeers(addresses); err != nil {
			log.Fatal(err)
		}
		endpoint, err := pml.New(t)
		if err != nil {
			log.Fatal(err)
		}
		defer endpoint.Close()
		comms = append(comms, endpoint.Comm())
	}

	ctx := context.Background()
	if err := comms[0].Send(ctx, 1, 7, []byte("hello")); err != nil {
		log.Fatal(err)
	}
	buf := make([]byte, 16)
	st, err := comms[1].Recv(ctx, pml.AnySource, 7, buf)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s from rank %d\n", buf[:st.Count], st.Source)
	// Output: hello from rank 0
}
