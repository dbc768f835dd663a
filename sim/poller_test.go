package sim

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPollerAsksForItsTagsInTurn(t *testing.T) {
	for _, mode := range []ReceiveMode{Iprobe, Mprobe} {
		coordinate(t, func(co coordinator) {
			p := newPoller(co.comm, mode, []int{3, 4, 5}, nil)
			drain := func() (tags []int) {
				for {
					st, _, found, err := p.next(co.ctx, 0, false)
					if !assert.NoError(t, err) || !found {
						return tags
					}
					tags = append(tags, st.Tag)
				}
			}
			assert.Empty(t, drain())
			for _, tag := range []int{5, 5, 5, 6, 4, 3, 3} {
				assert.NoError(t, co.comm.Send(co.ctx, 0, tag, nil))
			}
			assert.Equal(t, []int{3, 4, 5, 3, 5, 5}, drain(), mode)
		})
	}
}

func TestAPollerStopsAtATagThatFails(t *testing.T) {
	for _, mode := range []ReceiveMode{Iprobe, Recv, Mprobe, Persistent} {
		coordinate(t, func(co coordinator) {
			_, _, found, err := newPoller(co.comm, mode, []int{-5, 0}, nil).next(co.ctx, 0, false)
			assert.ErrorContains(t, err, "bad tag -5", mode)
			assert.False(t, found, mode)
		})
	}
}
