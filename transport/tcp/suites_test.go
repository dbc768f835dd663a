package tcp_test

import (
	"testing"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/transporttest"
)

func transports(tb testing.TB, size int, kind string) (job []pml.Transport) {
	for _, t := range newJob(tb, size, kinds[kind]...) {
		job = append(job, t)
	}
	return job
}

func TestPromises(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		transporttest.Check(t, func(size int) ([]pml.Transport, error) { return transports(t, size, kind), nil })
	})
}
