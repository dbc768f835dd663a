// Package genome makes input for the Ray assembler.
package genome

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// ReadLength is the number of bases in each read.
const ReadLength = 100

const coverage = 30

// Random returns a genome, always the same for one length, and error-free reads of both its
// strands in FASTA format.
func Random(length int) (genome, reads string) {
	random, bases := rand.New(rand.NewPCG(7, 0)), make([]byte, length)
	for i := range bases {
		bases[i] = "ACGT"[random.IntN(4)]
	}
	strands := [2]string{string(bases), ReverseComplement(string(bases))}
	var fasta strings.Builder
	for i := range length * coverage / ReadLength {
		strand := strands[random.IntN(2)]
		fmt.Fprintf(&fasta, ">r%d\n%s\n", i, strand[random.IntN(length-ReadLength+1):][:ReadLength])
	}
	return strands[0], fasta.String()
}

// ReverseComplement returns the other strand.
func ReverseComplement(bases string) string {
	other := []byte(strings.NewReplacer("A", "T", "C", "G", "G", "C", "T", "A").Replace(bases))
	slices.Reverse(other)
	return string(other)
}
