package schedule

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASignatureReadsTheSameAtTheRankThatItTravelsTo(t *testing.T) {
	of := func(kind Kind, element reflect.Kind, unit uint8, root, count int) Signature {
		return Signature{Kind: kind, Type: uint8(element), Unit: unit, Root: root, Count: count}
	}
	for want, s := range map[string]Signature{
		"Barrier":                         {},
		"Close":                           {Kind: CloseWindow},
		"Bcast of 3 int with root 2":      of(Bcast, reflect.Int, 8, 2, 3),
		"Scan of 3 int (4 bytes each)":    of(Scan, reflect.Int, 4, 0, 3),
		"Scan of 3 uint (4 bytes each)":   of(Scan, reflect.Uint, 4, 0, 3),
		"Allreduce of 2147483647 int32":   of(Allreduce, reflect.Int32, 4, 0, 1<<31-1),
		"Gatherv of uint8 with root 0":    of(Gatherv, reflect.Uint8, 1, 0, 0),
		"Scatterv of uint with root 9999": of(Scatterv, reflect.Uint, 8, 9999, 0),
		"Alltoallv of complex128":         of(Alltoallv, reflect.Complex128, 16, 0, 0),
		"ReduceScatterv of 5 float32":     of(ReduceScatterv, reflect.Float32, 4, 1<<RootBits-1, 5),
		"unknown call 23 of 1 int8":       of(ReduceScatterv+1, reflect.Int8, 1, 0, 1),
	} {
		assert.Equal(t, want, s.String())
		assert.Equal(t, s, Unpack(s.Pack()), want)
	}
}

func TestOnlyAnotherPackagesCallKeepsItsCapitalsInErrors(t *testing.T) {
	for kind, want := range map[Kind]string{Shrink: "shrink", ActiveRun: "active.Run", NewWindow: "rma.New", Fence: "fence"} {
		assert.Equal(t, want, kind.Label())
	}
}

func TestAMismatchReadsTheSameAtBothRanks(t *testing.T) {
	one := Signature{Kind: Allgatherv, Type: uint8(reflect.Int8), Unit: 1, Root: 1, Count: 4}
	other := one
	other.Root++ // the digest of the counts
	for want, s := range map[string]Signature{"Dup;": {Kind: Dup}, "Allgatherv of 4 int8 with other counts;": other} {
		assert.Contains(t, Mismatch(2, one, 5, s), "rank 2 called Allgatherv of 4 int8, and rank 5 called "+want)
		assert.Equal(t, Mismatch(2, one, 5, s), Mismatch(5, s, 2, one))
	}
}

// Ranks of different builds must agree on these.
func TestWhatASignatureTravelsAs(t *testing.T) {
	call, data := (&Signature{Kind: Bcast, Type: 3, Unit: 2, Root: 1<<24 + 5, Count: 7}).Pack()
	assert.Equal(t, uint32(0x09000005), call)
	assert.Equal(t, uint64(0b111_00010_00011), data)
	call, _ = (&Signature{Kind: Reduce, Root: -1}).Pack()
	assert.Equal(t, uint32(0x0affffff), call, "a bad root must not pass for another call")
	assert.Equal(t, Signature{Type: 31, Unit: 31}, Unpack(0, 1<<10-1))
	assert.Equal(t, "the ranks made different collective calls: rank 0 called Barrier, and rank 1 called Dup; "+
		"all must make the same ones, in the same order", Mismatch(1, Signature{Kind: Dup}, 0, Signature{}))
}
