// Package tcp carries a job's packets between processes over TCP.
//
// Most programs get it from package launch. To set a job up yourself, each rank
//
//  1. calls [Listen] with its rank, the job's size and the job's secret;
//  2. publishes [Transport.Addr] to the others, by any means;
//  3. gives everyone's addresses to [Transport.SetPeers];
//  4. passes the transport to [pml.New].
//
// Two ranks share one connection, opened when either first needs it. A peer has
// failed when that connection breaks, cannot be made, or stays silent for the
// peer timeout; there is no reconnecting.
//
// A rank listens on loopback unless given [WithAddress]. Both ends of each
// connection prove that they know the secret, without sending it. What follows
// is neither encrypted nor signed, unless they use [WithTLS].
package tcp
