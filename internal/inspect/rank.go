package inspect

import "time"

// EndpointOf returns the inside of a *pml.Endpoint, which this package cannot name. Package pml sets it, once.
var EndpointOf func(endpoint any) Endpoint

// An Endpoint is a rank, as the agent in its process sees it. It is safe for goroutines.
type Endpoint interface {
	// View takes no message and asks no policy. A call whose deadline is limit, the whole job's, is shown with none.
	View(limit time.Time) *View
	// Stamp notes the time for whatever has begun to wait, and returns [View.Activity].
	Stamp() uint64

	// SendNote sends up to 256 KiB to another rank, outside matching and flow control. It keeps the note.
	SendNote(dst int, note []byte)
	// Left says how a rank has left, if this one knows that it has.
	Left(rank int) string
	// OnNote sets what is given each note that comes. That runs under the rank's lock, and may keep the note.
	OnNote(func(src int, note []byte))
}
