// Package secret lets the two ends of a connection prove to each other that
// they know a job's secret, without sending it.
//
//	dialer                      listener
//	nonce                    ->
//	                         <- nonce
//	proof                    ->
//	                         <- proof, or zeros if the dialer's was wrong
//
// Each item is 32 bytes. A proof is an HMAC-SHA256, keyed with the secret, of
// the prover's side, both nonces and the caller's binding. The dialer goes first,
// so that an unauthenticated dialer gets nothing to test guesses against.
//
// The exchange does not protect what follows it. The caller sets the deadline.
package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
)

// ErrMismatch means that the two ends differ in their secret or their binding.
var ErrMismatch = errors.New("the two ends do not have the same secret")

const size = sha256.Size

// The sides make different proofs, so that neither can be answered with its own.
const dialer, listener = 'D', 'L'

// New returns a random secret of at least 128 bits, in letters and digits.
func New() string { return rand.Text() }

// Offer is the dialer's half of the exchange.
//
// The binding is not sent, and must be the same at both ends. It names the
// protocol and whatever else the proof should vouch for, so that a proof made
// for one purpose is worthless for another.
func Offer(conn io.ReadWriter, secret string, binding []byte) error {
	e := exchange{conn: conn, secret: secret, binding: binding}
	ours := nonce()
	e.send(ours)
	theirs := e.receive()
	e.send(e.proof(dialer, ours, theirs))
	proof := e.receive()
	if e.err == nil && !hmac.Equal(proof, e.proof(listener, ours, theirs)) {
		return ErrMismatch
	}
	return e.err
}

// Accept is the listener's half of the exchange; see [Offer]. It reads 64 bytes
// at most.
func Accept(conn io.ReadWriter, secret string, binding []byte) error {
	e := exchange{conn: conn, secret: secret, binding: binding}
	theirs := e.receive()
	ours := nonce()
	e.send(ours)
	proof := e.receive()
	if e.err == nil && !hmac.Equal(proof, e.proof(dialer, theirs, ours)) {
		e.send(make([]byte, size))
		return ErrMismatch
	}
	e.send(e.proof(listener, theirs, ours))
	return e.err
}

// An exchange does nothing more on its connection after the first error.
type exchange struct {
	conn    io.ReadWriter
	secret  string
	binding []byte
	err     error
}

func (e *exchange) send(b []byte) {
	if e.err == nil {
		_, err := e.conn.Write(b)
		e.record(err)
	}
}

func (e *exchange) receive() []byte {
	b := make([]byte, size)
	if e.err == nil {
		_, err := io.ReadFull(e.conn, b)
		e.record(err)
	}
	return b
}

func (e *exchange) record(err error) {
	if err != nil {
		e.err = fmt.Errorf("prove the secret: %w", err)
	}
}

func (e *exchange) proof(side byte, dialerNonce, listenerNonce []byte) []byte {
	mac := hmac.New(sha256.New, []byte(e.secret))
	// Only the last part varies in length, so no two inputs run together.
	for _, part := range [][]byte{{side}, dialerNonce, listenerNonce, e.binding} {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

func nonce() []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}
