//go:build !linux

package tcp

// Only Linux has a reactor. Elsewhere every connection is a stream.
type reactor struct{}

func startReactor(bool) (*reactor, error) { return nil, nil }

func (*reactor) newConnection(l *link, s session) connection { return startStream(l, s) }

func (*reactor) poll() {}
func (*reactor) rest() {}
func (*reactor) stop() {}
