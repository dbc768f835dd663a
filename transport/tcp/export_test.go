package tcp

// Portable makes a transport work as it does on systems other than Linux.
func Portable() Option { return func(c *config) { c.portable = true } }

// StretchBurstGap makes the gap between a burst's frames longer than any test.
func StretchBurstGap() Option { return func(c *config) { c.burstGap *= 1e8 } }

const MaxHandshakes = maxHandshakes

// Links returns the number of peers that t has dialed or accepted.
func (t *Transport) Links() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.used)
}

// Kill cuts t's connections without a goodbye, as the death of its process would.
func (t *Transport) Kill() {
	t.closing.Store(true)
	t.end()
	_ = t.Close()
}
