package coll

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/schedule"
)

// messagesOf writes down what each rank sends (>) and receives (<), with the rank at the other end and any bytes.
// A bar is a whole barrier.
func messagesOf(build func(*schedule.Plan), size, root, out, in int) string {
	var ranks []string
	for rank := range size {
		p := &schedule.Plan{Tree: schedule.NewTree(rank, size), EagerBytes: 100}
		p.Barrier()
		barrier := describe(p.Steps)
		p.Steps, p.Root, p.Unit, p.Out, p.In = nil, root, 1, make([]byte, out), make([]byte, in)
		build(p)
		ranks = append(ranks, strings.TrimSpace(strings.Replace(describe(p.Steps), barrier, " | ", 1)))
	}
	return strings.Join(ranks, "\n")
}

func describe(steps []schedule.Step) string {
	text := " "
	for _, s := range steps {
		if sign, ok := map[schedule.Action]string{schedule.Send: ">", schedule.Recv: "<", schedule.Ask: "?"}[s.Action]; ok {
			text += strings.TrimSuffix(fmt.Sprintf("%s%d:%d", sign, s.Peer, len(s.Buf)), ":0") + " "
		}
	}
	return text
}

// The tree of five ranks has rank 0 over ranks 1 and 2, and rank 3 over rank 4.
func TestEachCallSendsNoMoreThanItsAlgorithmOnEitherSideOfItsLimit(t *testing.T) {
	for _, test := range []struct {
		name          string
		build         func(*schedule.Plan)
		root, out, in int
		want          string
	}{
		{"short Bcast", buildBcast, 1, 0, 100, `
			?1:100 >3:100 >2:100
			>0:100
			?0:100
			?0:100 >4:100
			?3:100`},
		{"long Bcast", buildBcast, 1, 0, 101, `
			| <1:101
			| >0:101 >3:101 >2:101
			| <1:101
			| <1:101 >4:101
			| <3:101`},
		{"short Allreduce", buildAllreduce, 0, 0, 32768, `
			<1:32768 <2:32768 >3:32768 <3:32768 >1:32768 >2:32768
			>0:32768 <0:32768
			>0:32768 <0:32768
			<4:32768 >0:32768 <0:32768 >4:32768
			>3:32768 <3:32768`},
		{"long Allreduce", buildAllreduce, 0, 0, 32769, `
			| <1:32769 >2:16385 <2:16384 >3:8192 <3:8192 >3:8192 <3:8192 >2:16384 <2:16385 >1:32769
			| >0:32769 <0:32769
			| >0:16384 <0:16385 >4:8193 <4:8192 >4:8192 <4:8193 >0:16385 <0:16384
			| >4:16385 <4:16384 >0:8192 <0:8192 >0:8192 <0:8192 >4:16384 <4:16385
			| >3:16384 <3:16385 >2:8192 <2:8193 >2:8193 <2:8192 >3:16385 <3:16384`},
		{"short Reduce", buildReduce, 1, 0, 32768, `
			<1:32768 <2:32768 >3:32768 <3:32768 >1:32768 >2
			>0:32768 <0:32768
			>0:32768 <0
			<4:32768 >0:32768 <0:32768 >4
			>3:32768 <3`},
		{"short Reduce to a top", buildReduce, 3, 0, 1, `
			<1:1 <2:1 >3:1 <3:1 >1 >2
			>0:1 <0
			>0:1 <0
			<4:1 >0:1 <0:1 >4
			>3:1 <3`},
		{"long Reduce", buildReduce, 2, 0, 32769, `
			| <1:32769 >2:16385 <2:16384 >3:8192 <3:8192 >2:8192
			| >0:32769
			| >0:16384 <0:16385 >4:8193 <4:8192 <0:8192 <3:8192 <4:8193
			| >4:16385 <4:16384 >0:8192 <0:8192 >2:8192
			| >3:16384 <3:16385 >2:8192 <2:8193 >2:8193`},
		{"Scan", buildScan, 0, 0, 8, `
			<1:8 <2:8 >3:8 <3 >1:8 >2:8
			>0:8 <0:8
			>0:8 <0:8
			<4:8 >0 <0:8 >4:8
			>3:8 <3:8`},
		{"short Gather", buildGather, 1, 1024, 5120, `
			<1:1024 <2:1024 >3 <3:2048 >1:5120 >2
			>0:1024 <0:5120
			>0:1024 <0
			<4:1024 >0:2048 <0 >4
			>3:1024 <3`},
		{"long Gather", buildGather, 1, 1025, 5125, `
			| >1:1025
			| <0:1025 <4:1025 <3:1025 <2:1025
			| >1:1025
			| >1:1025
			| >1:1025`},
		{"short Scatter", buildScatter, 1, 5120, 1024, `
			<1:5120 <2 >3:2048 <3 >1 >2:1024
			>0:5120 <0
			>0 <0:1024
			<4 >0 <0:2048 >4:1024
			>3 <3:1024`},
		{"long Scatter", buildScatter, 1, 5125, 1025, `
			| <1:1025
			| >2:1025 >3:1025 >4:1025 >0:1025
			| <1:1025
			| <1:1025
			| <1:1025`},
		{"short Allgather", buildAllgather, 0, 1024, 5120, `
			<1:1024 <2:1024 >3:3072 <3:2048 >1:5120 >2:5120
			>0:1024 <0:5120
			>0:1024 <0:5120
			<4:1024 >0:2048 <0:3072 >4:5120
			>3:1024 <3:5120`},
		{"long Allgather", buildAllgather, 0, 1025, 5125, `
			| >1:1025 <4:1025 >1:1025 <4:1025 >1:1025 <4:1025 >1:1025 <4:1025
			| >2:1025 <0:1025 >2:1025 <0:1025 >2:1025 <0:1025 >2:1025 <0:1025
			| >3:1025 <1:1025 >3:1025 <1:1025 >3:1025 <1:1025 >3:1025 <1:1025
			| >4:1025 <2:1025 >4:1025 <2:1025 >4:1025 <2:1025 >4:1025 <2:1025
			| >0:1025 <3:1025 >0:1025 <3:1025 >0:1025 <3:1025 >0:1025 <3:1025`},
		{"short ReduceScatter", buildReduceScatter, 0, 5120, 1024, `
			<1:5120 <2:5120 >3:5120 <3:5120 >1:1024 >2:1024
			>0:5120 <0:1024
			>0:5120 <0:1024
			<4:5120 >0:5120 <0:5120 >4:1024
			>3:5120 <3:1024`},
		{"long ReduceScatter", buildReduceScatter, 0, 5125, 1025, `
			| >1:1025 >2:1025 >3:1025 >4:1025 <4:1025 <3:1025 <2:1025 <1:1025
			| >2:1025 >3:1025 >4:1025 >0:1025 <0:1025 <4:1025 <3:1025 <2:1025
			| >3:1025 >4:1025 >0:1025 >1:1025 <1:1025 <0:1025 <4:1025 <3:1025
			| >4:1025 >0:1025 >1:1025 >2:1025 <2:1025 <1:1025 <0:1025 <4:1025
			| >0:1025 >1:1025 >2:1025 >3:1025 <3:1025 <2:1025 <1:1025 <0:1025`},
		{"Alltoall", buildAlltoall, 0, 5, 5, `
			| >1:1 >2:1 >3:1 >4:1 <4:1 <3:1 <2:1 <1:1
			| >2:1 >3:1 >4:1 >0:1 <0:1 <4:1 <3:1 <2:1
			| >3:1 >4:1 >0:1 >1:1 <1:1 <0:1 <4:1 <3:1
			| >4:1 >0:1 >1:1 >2:1 <2:1 <1:1 <0:1 <4:1
			| >0:1 >1:1 >2:1 >3:1 <3:1 <2:1 <1:1 <0:1`},
	} {
		assert.Equal(t, strings.TrimSpace(strings.ReplaceAll(test.want, "\t", "")), messagesOf(test.build, 5, test.root, test.out, test.in), test.name)
	}
}

func TestCountsThatDifferALittleHaveDifferentDigests(t *testing.T) {
	var digests []int
	for i := range 125 {
		digests = append(digests, digest([]int{i / 25, i / 5 % 5, i % 5}))
	}
	slices.Sort(digests)
	assert.Len(t, slices.Compact(digests), 125)
	assert.Equal(t, 893191, digest([]int{1, 0, 1 << 20}), "ranks of different builds must agree")
}
