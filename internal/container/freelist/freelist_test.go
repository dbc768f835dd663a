package freelist_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/container/freelist"
)

func TestAListKeepsObjectsUpToItsLimit(t *testing.T) {
	var l freelist.List[int]
	for i := range 5 {
		l.Put(new(i+1), 2)
	}
	assert.Equal(t, []int{2, 1, 0}, []int{*l.Get(), *l.GetOrNew(), *l.GetOrNew()})
	assert.Nil(t, l.Get())
}
