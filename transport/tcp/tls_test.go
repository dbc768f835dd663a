package tcp_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// certified returns a configuration that trusts only its own new certificate.
func certified(t *testing.T) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      roots,
		ClientCAs:    roots,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	ours := tcp.WithTLS(certified(t))
	job := []*tcp.Transport{listen(t, 0, 4, ours), listen(t, 1, 4, ours), listen(t, 2, 4, tcp.WithTLS(certified(t))), listen(t, 3, 4)}
	introduce(t, job...)
	c := openAll(t, job)
	exchange(t, c[0], c[1])
	assert.ErrorContains(t, departure(t, c[0], 2), "unknown authority")
	assert.ErrorContains(t, departure(t, c[0], 3), "this rank uses TLS, and it does not")
}

// relay copies both ways until either end closes, and returns what a sent.
func relay(a, b net.Conn) (wait func() string) {
	var said bytes.Buffer
	var copies sync.WaitGroup
	copies.Go(func() { _, _ = io.Copy(io.MultiWriter(b, &said), a); _ = b.Close() })
	copies.Go(func() { _, _ = io.Copy(a, b); _ = a.Close() })
	return func() string {
		copies.Wait()
		return said.String()
	}
}

func TestOnlyTLSHidesPayloadsAndNothingShowsTheSecret(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		sender, accept := standIn(t, 0, kinds[kind]...)
		receiver := listen(t, 1, 2, kinds[kind]...)
		start(t, sender)
		require.NoError(t, sender.Send(1, pml.Header{}, []byte("a private matter")))
		wait := relay(accept(), dial(t, receiver))
		require.NoError(t, sender.Close())
		said := wait()
		assert.NotContains(t, said, jobSecret)
		assert.Equal(t, kind != "tls", strings.Contains(said, "a private matter"))

		require.NoError(t, receiver.SetPeers([]string{sender.Addr(), ""}))
		assert.Equal(t, "a private matter", string(start(t, receiver).next(t).payload))
	})
}

func TestWithoutCertificatesAProxyThatDecryptsIsFoundOut(t *testing.T) {
	sender, accept := standIn(t, 0, tcp.WithTLS(nil))
	receiver := listen(t, 1, 2, tcp.WithTLS(nil))
	in := start(t, sender)
	require.NoError(t, sender.Send(1, pml.Header{}, nil))

	near, far := accept(), dial(t, receiver)
	far.write(near.read(28))
	near.write(far.read(16))
	defer relay(
		tls.Server(near, &tls.Config{Certificates: certified(t).Certificates}),
		tls.Client(far, &tls.Config{InsecureSkipVerify: true}))()
	assert.ErrorContains(t, in.next(t).cause, "do not have the same secret")
	assert.Zero(t, receiver.Links())
}
