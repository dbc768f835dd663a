//go:build !race

#include "textflag.h"

TEXT ·copyWords(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ n+16(FP), CX
	REP; MOVSQ
	RET
