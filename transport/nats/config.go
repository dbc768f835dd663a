package nats

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	natsgo "github.com/nats-io/nats.go"
)

// A Config describes one rank of a job. URL, Job and Size are required.
type Config struct {
	// URL is a server, or several with commas between them, as for nats.go. There
	// is no default. Credentials in it never appear in an error.
	URL string

	// Options go to nats.go, for credentials, TLS and the like. They override
	// the transport's own choices, and their handlers are called.
	Options []natsgo.Option

	// Job names the job, in up to 128 bytes of any text. A name can be used again
	// as soon as Join has returned in the run before.
	Job string

	// Secret encrypts and authenticates all that the ranks say. Runs that share
	// a name and may be joining at the same time need different secrets. With
	// none, whoever may use the job's subjects can read them and pose as a rank.
	Secret string

	// Rank is this rank's number, from 0 to Size-1.
	Rank, Size int

	// Timeout is how long a peer may be silent before it counts as failed. Time
	// in which this rank has no server does not count. All ranks must agree on
	// it. The default is 10 seconds.
	Timeout time.Duration

	// ReconnectTimeout is how long this rank may be without a server before all
	// its peers count as failed. The default is one minute.
	ReconnectTimeout time.Duration
}

const (
	maxJob     = 128
	maxSize    = receiveBudget / minWindow
	minTimeout = 10 * time.Millisecond
)

// settle checks the configuration and fills in the defaults.
func (c *Config) settle() error {
	c.Timeout = cmp.Or(c.Timeout, 10*time.Second)
	c.ReconnectTimeout = cmp.Or(c.ReconnectTimeout, time.Minute)
	switch {
	case c.Job == "":
		return errors.New("the job has no name: give every rank the same one")
	case len(c.Job) > maxJob:
		return fmt.Errorf("the job's name has %d bytes: want at most %d", len(c.Job), maxJob)
	case c.Size < 1 || c.Size > maxSize:
		return fmt.Errorf("bad size %d: want 1 to %d", c.Size, maxSize)
	case c.Rank < 0 || c.Rank >= c.Size:
		return fmt.Errorf("bad rank %d: want 0 to %d", c.Rank, c.Size-1)
	case c.Timeout < minTimeout:
		return fmt.Errorf("bad Timeout %v: want at least %v, or 0 for the default", c.Timeout, minTimeout)
	case c.ReconnectTimeout < minTimeout:
		return fmt.Errorf("bad ReconnectTimeout %v: want at least %v, or 0 for the default", c.ReconnectTimeout, minTimeout)
	}
	return nil
}
