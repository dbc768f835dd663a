package tracefile

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/fairmatch/fairmatch/internal/trace"
)

// parse reads the operation on a line, which is not empty. It looks only at the
// fields that the operation uses.
func parse(line []byte) (op trace.Op, err error) {
	var p parser
	if p.object, err = split(line); err != nil {
		return op, err
	}
	if op.Kind = p.kind(); op.Kind == trace.Cancel {
		op.ID = p.number(fieldID, 0, math.MaxInt64, "")
		if op.Cancelled = p.boolean(fieldCancelled); !op.Cancelled && p.is(fieldCollect, "true") {
			op.Kind = trace.Collect
		}
		return op, p.err
	}

	// A communicator is only a name, and some libraries' handles are negative.
	op.Comm = int(p.number(fieldComm, math.MinInt, math.MaxInt, ""))
	op.Source = p.sourceOrTag(fieldSource, MaxRank, op.Kind)
	op.Tag = p.sourceOrTag(fieldTag, math.MaxInt32, op.Kind)
	if op.Kind == trace.Arrive || op.Kind == trace.Post {
		op.ID = p.number(fieldID, 0, math.MaxInt64, "")
	}
	if op.Kind == trace.Arrive && p.object[fieldSize] != "" && !p.null(fieldSize) {
		op.Size = int(p.number(fieldSize, 0, math.MaxInt, ""))
	}
	op.AwaitsCollect = op.Kind == trace.Post && p.is(fieldAwaitsCollect, "true")
	if op.Match = trace.None; !p.null(fieldMatch) {
		op.Match = p.number(fieldMatch, 0, math.MaxInt64, ", or null for no match")
	}
	return op, p.err
}

// A parser converts fields, and keeps the first error.
type parser struct {
	object object
	err    error
}

func (p *parser) fail(f field, want string) {
	switch {
	case p.err != nil:
	case p.object[f] == "":
		p.err = fmt.Errorf("%q is missing: want %s", fieldNames[f], want)
	default:
		p.err = fmt.Errorf("bad %s %s: want %s", fieldNames[f], excerpt(p.object[f]), want)
	}
}

func (p *parser) null(f field) bool { return p.object[f] == "null" }

func (p *parser) is(f field, word string) bool {
	return strings.EqualFold(unquote(p.object[f]), word)
}

func (p *parser) kind() trace.Kind {
	for kind := trace.Arrive; kind <= trace.Cancel; kind++ {
		if p.is(fieldOp, kind.String()) {
			return kind
		}
	}
	p.fail(fieldOp, "arrive, post, probe, mprobe or cancel")
	return 0
}

func (p *parser) boolean(f field) bool {
	yes := p.is(f, "true")
	if !yes && !p.is(f, "false") {
		p.fail(f, "true or false")
	}
	return yes
}

func (p *parser) sourceOrTag(f field, highest int64, kind trace.Kind) int {
	if kind == trace.Arrive {
		return int(p.number(f, 0, highest, " (an arrival has no wildcard)"))
	}
	if p.is(f, "any") || p.is(f, "-1") || p.is(f, "-1.0") {
		return trace.Any
	}
	return int(p.number(f, 0, highest, `, or the wildcard "any" or -1`))
}

// number accepts 7 also as "7" and 7.0, which is how some tools write it.
func (p *parser) number(f field, lowest, highest int64, orElse string) int64 {
	digits := strings.TrimSuffix(unquote(p.object[f]), ".0")
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case err == nil && lowest <= n && n <= highest:
		return n
	case lowest < 0:
		p.fail(f, "a whole number"+orElse)
	default:
		p.fail(f, fmt.Sprintf("a whole number from %d to %d%s", lowest, highest, orElse))
	}
	return 0
}
