package traits_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/traits"
)

func TestATransportHasTheTraitsThatItEmbeds(t *testing.T) {
	type ours struct{ traits.Traits }
	all := func(transport any) []any {
		return []any{traits.PeerTimeout(transport), traits.Unpolled(transport), traits.Run(transport)}
	}
	assert.Equal(t, []any{time.Second, false, ""}, all(&ours{traits.New(time.Second, false)}))
	assert.Equal(t, []any{time.Minute, true, "run"}, all(&ours{traits.WithRun(traits.New(time.Minute, true), "run")}))
	assert.Equal(t, []any{time.Duration(0), false, ""}, all(struct{}{}))
}
