package launch

import (
	"cmp"
	"context"
	"log/slog"

	natsgo "github.com/nats-io/nats.go"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/inspect/agent"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/nats"
)

// WithLogger logs the rare events of [pml.WithLogger], and these: "NATS server lost", "NATS
// server reconnected", and "cannot be inspected from this host". A nil logger is none.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger, c.pml = logger, append(c.pml, pml.WithLogger(logger)) }
}

func (j *joiner) log() *slog.Logger {
	return cmp.Or(j.logger, slog.New(slog.DiscardHandler)).With("rank", j.Rank)
}

// startAgent opens the rank to "fairmatch inspect". A job is worth running even if that fails.
func (j *joiner) startAgent(ctx context.Context, endpoint *pml.Endpoint) *agent.Agent {
	limit, _ := ctx.Deadline()
	if j.Hosted {
		j.identity = j.Addr // by which the launcher finds its job
	}
	a, err := agent.Start(inspect.EndpointOf(endpoint), agent.JobID(j.identity), j.Rank, j.Size, limit)
	if err != nil {
		j.log().Warn("cannot be inspected from this host", "cause", err)
	}
	return a
}

// logOutages must follow the program's own options, whose handlers it calls too.
func (j *joiner) logOutages() nats.Option {
	return nats.WithClient(func(o *natsgo.Options) error {
		theirs := *o
		o.DisconnectedErrCB = func(conn *natsgo.Conn, err error) {
			if !conn.IsClosed() {
				j.log().Warn("NATS server lost", "cause", err)
			}
			if theirs.DisconnectedErrCB != nil {
				theirs.DisconnectedErrCB(conn, err)
			} else if theirs.DisconnectedCB != nil {
				theirs.DisconnectedCB(conn)
			}
		}
		o.ReconnectedCB = func(conn *natsgo.Conn) {
			if j.log().Info("NATS server reconnected", "server", conn.ConnectedAddr()); theirs.ReconnectedCB != nil {
				theirs.ReconnectedCB(conn)
			}
		}
		return nil
	})
}
