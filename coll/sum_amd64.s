//go:build !race

#include "textflag.h"

// These use only SSE2, which every amd64 processor has.

#define QUARTER(ADD, at) \
	MOVOU at(DI), X0 \
	MOVOU at(SI), X1 \
	ADD   X1, X0 \
	MOVOU X0, at(DI)

#define LINES(ADD) \
next: \
	PREFETCHT0 1024(DI) \
	PREFETCHT0 1024(SI) \
	QUARTER(ADD, 0) \
	QUARTER(ADD, 16) \
	QUARTER(ADD, 32) \
	QUARTER(ADD, 48) \
	ADDQ $64, DI \
	ADDQ $64, SI \
	DECQ CX \
	JG   next

TEXT ·addFloat32(SB), NOSPLIT, $0-24
	MOVQ left+0(FP), DI
	MOVQ right+8(FP), SI
	MOVQ lines+16(FP), CX
	LINES(ADDPS)
	RET

TEXT ·addFloat64(SB), NOSPLIT, $0-24
	MOVQ left+0(FP), DI
	MOVQ right+8(FP), SI
	MOVQ lines+16(FP), CX
	LINES(ADDPD)
	RET

TEXT ·addInt32(SB), NOSPLIT, $0-24
	MOVQ left+0(FP), DI
	MOVQ right+8(FP), SI
	MOVQ lines+16(FP), CX
	LINES(PADDL)
	RET

TEXT ·addInt64(SB), NOSPLIT, $0-24
	MOVQ left+0(FP), DI
	MOVQ right+8(FP), SI
	MOVQ lines+16(FP), CX
	LINES(PADDQ)
	RET
