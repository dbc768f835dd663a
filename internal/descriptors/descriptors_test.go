package descriptors_test

import (
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/descriptors"
)

func TestOnlyAShortageIsExplained(t *testing.T) {
	for _, cause := range []error{syscall.EMFILE, &net.DNSError{Name: "node7", Err: "socket: " + syscall.EMFILE.Error()}} {
		err := descriptors.Explain(cause)
		assert.EqualError(t, err, "this rank has run out of file descriptors: raise ulimit -n ("+cause.Error()+")")
		assert.ErrorIs(t, err, descriptors.ErrExhausted)
		assert.ErrorIs(t, err, cause)
	}
	assert.Equal(t, io.EOF, descriptors.Explain(io.EOF))
	assert.NoError(t, descriptors.Explain(nil))
}
