package schedule

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachMethodAddsItsStep(t *testing.T) {
	a, b, p := []byte("a"), []byte("b"), Plan{Tree: NewTree(2, 4)}
	p.Send(1, a)
	p.Recv(1, b)
	p.RecvNew(3)
	p.Ask(3, a)
	p.Copy(a, b)
	p.Combine(b, a)
	p.BarrierUnlessAhead()
	p.Barrier()
	assert.Equal(t, []Step{
		{Send, 1, a, nil}, {Recv, 1, b, nil}, {RecvNew, 3, nil, nil}, {Ask, 3, a, nil}, {Copy, 2, a, b}, {Combine, 2, b, a}, {RunAhead, 2, nil, nil},
		{Recv, 3, nil, nil}, {Send, 0, nil, nil}, {Recv, 0, nil, nil}, {Send, 3, nil, nil},
	}, p.Steps)
}

func TestScratchIsAlignedAndApartAndUsedAgain(t *testing.T) {
	var p Plan
	p.Scratch(64)
	whole := p.scratch
	p.Reset()
	for _, piece := range []struct{ n, at int }{{1, 0}, {16, 16}, {17, 32}} {
		b := p.Scratch(piece.n)
		assert.Same(t, &whole[piece.at], &b[0])
		assert.Equal(t, []int{piece.n, piece.n}, []int{len(b), cap(b)})
	}
	assert.NotSame(t, &whole[0], &p.Scratch(1)[0])
	assert.Len(t, p.scratch, 80)
}

func TestAPlanThatIsResetKeepsNoBufferAndLittleRoom(t *testing.T) {
	steps := make([]Step, 1, 256)
	steps[0].Buf = []byte{1}
	p := Plan{Call: Call{Err: io.EOF}, Tree: NewTree(0, 1), Steps: steps, Then: func([][]byte) error { return nil }}
	p.Scratch(8 << 20)
	p.Reset()
	assert.Zero(t, steps[0])
	assert.Equal(t, []int{256, 8 << 20}, []int{cap(p.Steps), len(p.scratch)})
	p.scratch = nil
	assert.Equal(t, Plan{Steps: []Step{}}, p)

	for _, p := range []Plan{{Steps: make([]Step, 257)}, {scratch: make([]byte, 8<<20+1)}} {
		p.Reset()
		assert.True(t, p.Steps == nil && p.scratch == nil)
	}
}

func TestAnErrorIsItsCause(t *testing.T) {
	err := &Error{Fault: &Fault{Text: "as it travelled"}, Err: io.EOF}
	assert.EqualError(t, err, "EOF")
	assert.ErrorIs(t, err, io.EOF)
}
