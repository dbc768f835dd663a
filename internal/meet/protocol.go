// Package meet is the meeting point: a TCP server at which each rank of a job
// leaves a card, and gets every rank's once all have come.
//
// A rank proves the job's secret, sends its arrival as a line of JSON, and waits
// for the outcome, also JSON. Any further byte from it means that it gives up.
// That ends the meeting for all, so that all name the same missing ranks.
package meet

import (
	"encoding/json"
	"time"
)

const (
	version = 1
	binding = "fairmatch meeting point"

	// maxArrival bounds what one rank can make the server hold.
	maxArrival = 4 << 10

	// patience bounds each step that should be immediate.
	patience = 10 * time.Second
)

type arrival struct {
	Version int             `json:"version"`
	Rank    int             `json:"rank"`
	Size    int             `json:"size"`
	Card    json.RawMessage `json:"card"`
}

// An outcome has either every rank's card, or an error.
type outcome[Card any] struct {
	Cards []Card `json:"cards,omitempty"`
	Error string `json:"error,omitempty"`
}
