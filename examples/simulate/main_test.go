package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewestFirstStarvesAndRoundRobinDoesNot(t *testing.T) {
	var out strings.Builder
	require.NoError(t, compare(t.Context(), &out))
	assert.Regexp(t, `^newest-first +[1-6]\d of 62 senders starve.*\nround-robin +0 of 62 senders starve`, out.String())
}
