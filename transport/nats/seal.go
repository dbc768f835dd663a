package nats

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Every NATS message is a version byte, a nonce, and a body under AES-GCM. The
// addressee's rank is authenticated too, so a message is of no use elsewhere.
const (
	version = 1

	nonceSize  = 12
	bodyOffset = 1 + nonceSize
	tagSize    = 16
)

var le = binary.LittleEndian

type nonce [nonceSize]byte

// A token is a random name for one call of Join. Rank 0's names the run.
type token [12]byte

// A sealer seals and opens messages. It is not safe for goroutines.
type sealer struct {
	aead      cipher.AEAD
	addressee [4]byte // here, it costs no allocation
}

// newSealer derives the key of a run or, from the zero token, of the bootstrap.
func newSealer(c *config, run token) (*sealer, error) {
	key, err := hkdf.Key(sha256.New, []byte(c.secret), run[:], fmt.Sprintf("fairmatch nats %d %s", version, c.job), 16)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &sealer{aead: aead}, err
}

// begin starts a message in b's memory. Append the body, and then seal it.
func begin(b []byte, n nonce) []byte { return append(append(b[:0], version), n[:]...) }

// seal encrypts a message in place, if it has the capacity for the tag.
func (s *sealer) seal(message []byte, dst int) []byte {
	le.PutUint32(s.addressee[:], uint32(dst))
	return s.aead.Seal(message[:bodyOffset], message[1:bodyOffset], message[bodyOffset:], s.addressee[:])
}

// open decrypts a message in place, and reports whether it is genuine.
func (s *sealer) open(message []byte, dst int) (n nonce, body []byte, ok bool) {
	if len(message) < bodyOffset+tagSize || message[0] != version {
		return n, nil, false
	}
	le.PutUint32(s.addressee[:], uint32(dst))
	body, err := s.aead.Open(message[bodyOffset:bodyOffset], message[1:bodyOffset], message[bodyOffset:], s.addressee[:])
	return nonce(message[1:bodyOffset]), body, err == nil
}
