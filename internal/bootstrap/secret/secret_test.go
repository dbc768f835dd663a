package secret_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
)

func Example() {
	key, binding := secret.New(), []byte("my protocol, version 1")
	dialer, listener := net.Pipe()
	accepted := make(chan error)
	go func() { accepted <- secret.Accept(listener, key, binding) }()
	fmt.Println(secret.Offer(dialer, key, binding), <-accepted)
	// Output: <nil> <nil>
}

type duplex struct {
	io.Reader
	io.Writer
}

// An end is one side of an exchange, and what came of it.
type end struct {
	key, binding string
	said         bytes.Buffer
	err          error
}

func meet(dialer, listener *end) {
	d, l := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		listener.err = secret.Accept(duplex{l, io.MultiWriter(l, &listener.said)}, listener.key, []byte(listener.binding))
	}()
	dialer.err = secret.Offer(duplex{d, io.MultiWriter(d, &dialer.said)}, dialer.key, []byte(dialer.binding))
	<-done
}

func TestOnlyNoncesAndProofsAreSent(t *testing.T) {
	d, l := &end{key: "key", binding: "job"}, &end{key: "key", binding: "job"}
	meet(d, l)
	require.NoError(t, d.err)
	require.NoError(t, l.err)

	dialerNonce, listenerNonce := d.said.Next(32), l.said.Next(32)
	for side, e := range map[string]*end{"D": d, "L": l} {
		mac := hmac.New(sha256.New, []byte("key"))
		mac.Write(slices.Concat([]byte(side), dialerNonce, listenerNonce, []byte("job")))
		assert.Equal(t, mac.Sum(nil), e.said.Bytes())
	}
}

func TestBothEndsLearnOfAMismatch(t *testing.T) {
	for _, d := range []*end{{key: "other", binding: "job"}, {key: "key", binding: "other"}} {
		l := &end{key: "key", binding: "job"}
		meet(d, l)
		assert.ErrorIs(t, d.err, secret.ErrMismatch)
		assert.ErrorIs(t, l.err, secret.ErrMismatch)
		assert.Equal(t, make([]byte, 32), l.said.Bytes()[32:], "a dialer without the secret must get no proof")
	}
}

func TestARecordingIsWorthless(t *testing.T) {
	d, l := &end{key: "key"}, &end{key: "key"}
	meet(d, l)
	assert.ErrorIs(t, secret.Accept(duplex{&d.said, io.Discard}, "key", nil), secret.ErrMismatch)
	assert.ErrorIs(t, secret.Offer(duplex{&l.said, io.Discard}, "key", nil), secret.ErrMismatch)
}

func TestAnEchoIsNotAProof(t *testing.T) {
	assert.ErrorIs(t, secret.Offer(new(bytes.Buffer), "key", nil), secret.ErrMismatch)
}

func TestABrokenConnectionIsNotAMismatch(t *testing.T) {
	for _, half := range []func(io.ReadWriter, string, []byte) error{secret.Offer, secret.Accept} {
		for n := range 64 {
			err := half(duplex{bytes.NewReader(make([]byte, n)), io.Discard}, "key", nil)
			assert.ErrorContains(t, err, "EOF")
			assert.NotErrorIs(t, err, secret.ErrMismatch)
		}
	}
}

func TestNothingIsReadOnceAWriteHasFailed(t *testing.T) {
	_, broken := io.Pipe()
	require.NoError(t, broken.Close())
	for read, half := range map[int]func(io.ReadWriter, string, []byte) error{0: secret.Offer, 32: secret.Accept} {
		said := bytes.NewReader(make([]byte, 64))
		assert.EqualError(t, half(duplex{said, broken}, "key", nil), "prove the secret: io: read/write on closed pipe")
		assert.Equal(t, 64-read, said.Len())
	}
}

func TestAListenerGivesNoProofToADialerThatGaveNone(t *testing.T) {
	var said bytes.Buffer
	assert.ErrorIs(t, secret.Accept(duplex{bytes.NewReader(make([]byte, 32)), &said}, "key", nil), io.EOF)
	assert.Equal(t, 32, said.Len(), "its nonce alone")
}
