package tcp_test

import (
	"testing"
	"time"

	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
	"github.com/fairmatch/fairmatch/transport/transporttest"
)

// quietJob has no heartbeats within a test's time. They would get a connection
// going again after a lost wake-up, and so hide it.
func quietJob(t *testing.T, size int, kind string) []*tcp.Transport {
	return newJob(t, size, append(kinds[kind], tcp.WithPeerTimeout(time.Hour))...)
}

func transports(job []*tcp.Transport) (ts []pml.Transport) {
	for _, t := range job {
		ts = append(ts, t)
	}
	return ts
}

func TestPromises(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		transporttest.Check(t, func(size int) ([]pml.Transport, error) {
			return transports(quietJob(t, size, kind)), nil
		})
	})
}

// TLS stands for the portable connection too, which it uses.
func TestRules(t *testing.T) {
	for _, kind := range []string{"default", "tls"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "tls" {
				heavy(t)
			}
			ruletest.Run(t, func(t *testing.T, size int) ([]pml.Transport, func(int)) {
				job := quietJob(t, size, kind)
				return transports(job), func(rank int) { job[rank].Kill() }
			})
		})
	}
}
