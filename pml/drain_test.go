package pml_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/pml"
)

// Nothing has made rank 2 look in its ring, so its engine is empty when the
// directed receive begins.
func TestABlockingReceiveUsesUpItsSourcesTurn(t *testing.T) {
	ctx := t.Context()
	for name, receive := range map[string]func(c *pml.Comm){
		"Recv":     func(c *pml.Comm) { must(c.Recv(ctx, 0, 0, nil)) },
		"Mprobe":   func(c *pml.Comm) { must(c.Mprobe(ctx, 0, 0)) },
		"Sendrecv": func(c *pml.Comm) { must(c.Sendrecv(ctx, pml.ProcNull, 0, nil, 0, 0, nil)) },
	} {
		c := busyJob(t, 3)
		for _, source := range []int{0, 0, 1} {
			must(c[source].Isend(2, 0, nil))
		}
		receive(c[2])
		assert.Equal(t, 1, must(c[2].Probe(ctx, pml.AnySource, 0)).Source, name)
		assert.Equal(t, 3, c[2].Snapshot().MaxDepth, name)
	}
}
