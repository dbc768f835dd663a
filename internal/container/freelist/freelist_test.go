package freelist_test

import (
	"runtime"
	"testing"
	"weak"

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

func TestAListLetsGoOfWhatIsTakenOrCleared(t *testing.T) {
	type object = [1 << 10]byte
	for name, empty := range map[string]func(*freelist.List[object]){
		"Get":   func(l *freelist.List[object]) { l.Get() },
		"Clear": (*freelist.List[object]).Clear,
	} {
		l, o := new(freelist.List[object]), new(object)
		kept := weak.Make(o)
		l.Put(o, 1)
		empty(l)
		runtime.GC()
		assert.True(t, kept.Value() == nil && l.Get() == nil, name)
	}
}

func TestAListAllocatesOnceForItsFirstEight(t *testing.T) {
	l, object := new(freelist.List[int]), new(int)
	assert.EqualValues(t, 1, testing.AllocsPerRun(100, func() {
		l.Clear()
		for range 8 {
			l.Put(object, 8)
		}
	}))
}
