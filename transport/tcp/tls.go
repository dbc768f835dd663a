package tcp

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
)

// settleTLS returns the configuration to use for what [WithTLS] was given.
func settleTLS(given *tls.Config) (*tls.Config, error) {
	if given == nil {
		return throwawayTLS()
	}
	if len(given.Certificates) == 0 && given.GetCertificate == nil && given.GetConfigForClient == nil {
		return nil, errors.New("the TLS configuration has no certificate: add one, or pass nil to rely on the secret alone")
	}
	c := given.Clone()
	c.MinVersion = max(c.MinVersion, tls.VersionTLS13)
	return c, nil
}

// throwawayTLS has a certificate only because TLS demands one. Nobody checks it:
// a party in the middle would hold two sessions, and the proofs would not match.
func throwawayTLS() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("make a TLS key: %w", err)
	}
	blank := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, fmt.Errorf("make a TLS certificate: %w", err)
	}
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		InsecureSkipVerify:     true,
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
	}, nil
}

func tlsClient(conn net.Conn, c *tls.Config, address string) *tls.Conn {
	if c.ServerName == "" {
		c = c.Clone()
		c.ServerName, _, _ = net.SplitHostPort(address)
	}
	return tls.Client(conn, c)
}

// bindSession completes the TLS handshake, and appends to binding a value that
// only the two ends of this session have.
func bindSession(conn *tls.Conn, binding []byte) ([]byte, error) {
	if err := conn.Handshake(); err != nil {
		return nil, err
	}
	state := conn.ConnectionState()
	session, err := state.ExportKeyingMaterial("EXPORTER-Channel-Binding", nil, 32) // RFC 9266
	return append(binding, session...), err
}
