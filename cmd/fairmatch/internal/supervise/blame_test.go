package supervise

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
)

func TestTheFirstFailureIsTheOneThatKnewOfNoOther(t *testing.T) {
	ended := func(rank, status int, saw ...int) exit {
		return exit{rank: rank, status: status, Departure: exchange.Departure{Saw: saw}}
	}
	for name, c := range map[string]struct {
		exits []exit
		want  int
	}{
		"none":                      {[]exit{ended(1, 0, 2), ended(2, 0)}, 0},
		"unrelated":                 {[]exit{ended(0, 0), ended(2, 1), ended(1, 3)}, 2},
		"a chain":                   {[]exit{ended(0, 1, 1), ended(1, 1, 2), ended(2, 3)}, 2},
		"through a success":         {[]exit{ended(0, 1, 1), ended(1, 0, 2), ended(2, 3)}, 2},
		"after an orderly close":    {[]exit{ended(0, 0), ended(1, 3, 0), ended(2, 1, 0, 1)}, 1},
		"each saw the other":        {[]exit{ended(0, 1, 1), ended(1, 1, 0)}, 1},
		"closed, then stopped":      {[]exit{ended(0, 3, 1), {rank: 1, status: 143, stopped: true}}, 0},
		"past a success to another": {[]exit{ended(0, 1, 1, 2), ended(1, 0), ended(2, 3)}, 2},
		"the first of two it saw":   {[]exit{ended(0, 1, 2, 1), ended(1, 3), ended(2, 3)}, 2},
		"a rank that is not":        {[]exit{ended(1, 3, 7)}, 1},
	} {
		first, failures := firstFailure(c.exits)
		assert.Len(t, slices.DeleteFunc(c.exits, func(e exit) bool { return e.status == 0 }), failures, name)
		assert.Equal(t, c.want, first.rank, name)
	}
}
