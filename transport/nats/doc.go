// Package nats carries a job's messages over a NATS cluster that you already
// run.
//
// Each rank calls [Join] with the same size and secret, and gives the
// result to [pml.New]. Ranks need no address of their own: they only connect to
// the servers.
//
// The transport uses core NATS, not JetStream, and adds what that leaves out.
// Packets arrive once and in order, across a restart of the server or the loss
// of one in a cluster. They may be larger than max_payload. A window keeps
// senders under the slow-consumer limits, senders are served in turn, and a rank
// that dies is reported by name.
//
// docs/nats.md has the subjects, the wire format, the limits and the security
// model.
package nats

import "github.com/fairmatch/fairmatch/pml"

var _ pml.Transport = (*Transport)(nil)
