package exchange

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
)

func TestARankWithNoDescriptorLeftDoesNotDialAgain(t *testing.T) {
	if !proctest.Alone(t) {
		return
	}
	c := listen(t, 1).config(0)
	proctest.ForbidDescriptors(t)
	_, err := Addresses(t.Context(), c, seven)
	assert.ErrorIs(t, err, syscall.EMFILE)
	assert.ErrorContains(t, err, "meet at "+c.Address)
}
