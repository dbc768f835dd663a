package pml

import "context"

// Progress shows tests how far a request has come, without collecting it. The source
// is negative until a message has matched.
func (r *Request) Progress() (active, completed bool, source int) {
	r.ep.lock()
	defer r.ep.unlock()
	active, completed, source = r.pending() || r.completion() != 0, r.completion() != 0, AnySource
	if active && r.op != nil {
		source = r.op.status.Source
	}
	return active, completed, source
}

// AwaitOne is the half of WaitAny that sleeps.
func AwaitOne(ctx context.Context, requests []*Request) error {
	_, err := awaitOne(ctx, requests)
	return err
}

// Reserves counts the contexts for which the rank keeps lanes.
func (ep *Endpoint) Reserves() int {
	ep.lock()
	defer ep.unlock()
	return ep.reserves.Len()
}

// OpenInbox gives a rank of a World the inbox that it would get by being busy.
func OpenInbox(c *Comm) {
	c.ep.lock()
	defer c.ep.unlock()
	c.ep.local.busy = busyDeliveries
	c.ep.local.openInbox()
}

// HasMail reports whether a packet waits in the rank's inbox.
func HasMail(c *Comm) bool { return c.ep.hasMail() }

// Listeners returns the count that [Endpoint.listen] keeps.
func Listeners(c *Comm) int {
	c.ep.lock()
	defer c.ep.unlock()
	return c.ep.listeners
}

// KeptSteps counts the queues of packets that have come for collective calls before their turn.
func KeptSteps(c *Comm) int {
	c.ep.lock()
	defer c.ep.unlock()
	return c.collectives.mail.Len()
}
