package settings_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/settings"
)

func TestOptionsApplyInOrderUpToOneThatIsNil(t *testing.T) {
	var text string
	add := func(s string) func(*string) { return func(c *string) { *c += s } }
	assert.NoError(t, settings.Apply(&text, []func(*string){add("a"), add("b")}))
	assert.EqualError(t, settings.Apply(&text, []func(*string){add("c"), nil, add("d")}), "option 1 is nil")
	assert.Equal(t, "abc", text)
}

func TestARankMustBeInAJobOfAnAllowedSize(t *testing.T) {
	assert.NoError(t, settings.CheckRank(0, 1, 8))
	assert.NoError(t, settings.CheckRank(7, 8, 8))
	assert.EqualError(t, settings.CheckRank(0, 0, 8), "bad number of ranks 0: want 1 to 8")
	assert.EqualError(t, settings.CheckRank(0, 9, 8), "bad number of ranks 9: want 1 to 8")
	assert.EqualError(t, settings.CheckRank(-1, 4, 8), "bad rank -1: want 0 to 3")
	assert.EqualError(t, settings.CheckRank(4, 4, 8), "bad rank 4: want 0 to 3")
}

func TestATimeoutIsAtLeastTenMilliseconds(t *testing.T) {
	assert.NoError(t, settings.CheckTimeout("peer", 10*time.Millisecond))
	assert.EqualError(t, settings.CheckTimeout("peer", 10*time.Millisecond-1), "bad peer timeout 9.999999ms: want at least 10ms")
}
