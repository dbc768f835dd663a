package match_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/engines"
	"github.com/fairmatch/fairmatch/internal/policyname"
	"github.com/fairmatch/fairmatch/match"
)

func TestGivingUpWhatIsKeptForReuseChangesNoAnswer(t *testing.T) {
	for _, p := range policyname.All() {
		random := rand.New(rand.NewPCG(1, 2))
		plain, trimmed := match.New[int, int](p.Policy), match.New[int, int](p.Policy)
		var cache engines.Cache
		for i := range 20_000 {
			env := match.Envelope{Source: 100 * random.IntN(6), Tag: random.IntN(8)}
			arrives := random.IntN(10) < 3+4*(i/200%2)
			if !arrives && random.IntN(2) == 0 {
				env.Source = match.AnySource
			}
			if !arrives && random.IntN(2) == 0 {
				env.Tag = match.AnyTag
			}
			step := func(e *match.Engine[int, int]) (answer int) {
				if arrives {
					answer, _, _ = e.Arrive(env, i)
				} else {
					answer, _, _, _ = e.Post(env.Source, env.Tag, i)
				}
				return answer
			}
			if want, got := step(plain), step(trimmed); want != got {
				require.Equal(t, want, got, "%s, step %d", p.Name, i)
			}
			if random.IntN(20) == 0 {
				engines.Of(trimmed).UseCache(&cache)
			}
		}
		require.Equal(t, plain.Figures(), trimmed.Figures(), p.Name)
	}
}
