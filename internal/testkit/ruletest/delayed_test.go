package ruletest_test

import (
	"testing"

	"github.com/fairmatch/fairmatch/internal/testkit/ruletest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/transporttest"
)

func TestDelayedKeepsTheTransportsPromises(t *testing.T) {
	transporttest.Check(t, func(n int) ([]pml.Transport, error) {
		transports, _ := ruletest.Delayed(n, 1)
		return transports, nil
	})
}
