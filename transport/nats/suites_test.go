package nats_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fairmatch/fairmatch/internal/natstest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/transporttest"
)

func jobsOn(t *testing.T, url string) func(n int) ([]pml.Transport, error) {
	return func(n int) ([]pml.Transport, error) {
		transports, errs := tryJoin(patient(t), t, configs(url, n))
		all := make([]pml.Transport, n)
		for i, transport := range transports {
			all[i] = transport
		}
		return all, errors.Join(errs...)
	}
}

func maxPayload(n int32) func(*server.Options) {
	return func(o *server.Options) { o.MaxPayload = n }
}

func TestTransportPromises(t *testing.T) {
	t.Run("one server", func(t *testing.T) {
		transporttest.Check(t, jobsOn(t, natstest.Start(t).URL()))
	})
	t.Run("a cluster with a small max_payload", func(t *testing.T) {
		transporttest.Check(t, jobsOn(t, natstest.URLs(natstest.Cluster(t, 3, maxPayload(8<<10))...)))
	})
}
