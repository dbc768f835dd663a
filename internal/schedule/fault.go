package schedule

// A Fault is why a call has failed, as it travels from rank to rank.
type Fault struct {
	Witness int    // the rank at which it arose
	Text    string // what happened or, for a departure, its cause if that was a failure
	Detail  []byte `json:",omitempty"` // see [Runner.Break]

	Gone     *int `json:",omitempty"` // the rank that the witness has lost
	Mismatch bool `json:",omitempty"`
	// Lasting says that all later calls fail too, and Void that nothing else works either.
	Lasting bool `json:",omitempty"`
	Void    bool `json:",omitempty"`
	// Relay is a rank that the sender could not tell of a Void, though it may live.
	Relay *int `json:",omitempty"`
	// Outsider is the world rank of the true witness of a Void, if that is not in the communicator.
	Outsider *int `json:",omitempty"`
	// Shrink is set if the only fault is that the witness has entered its nth Shrink.
	Shrink int `json:",omitempty"`
}

// An Error is a Fault as one rank reports it.
type Error struct {
	*Fault
	Err error
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }
