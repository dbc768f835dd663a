package trace

import "strconv"

// Append appends op's line, with its newline, to b.
func (op Op) Append(b []byte) []byte {
	if op.Kind == Cancel || op.Kind == Collect {
		b = strconv.AppendInt(append(b, `{"op":"cancel","id":`...), op.ID, 10)
		if b = strconv.AppendBool(append(b, `,"cancelled":`...), op.Cancelled); op.Kind == Collect {
			b = append(b, `,"collect":true`...)
		}
		return append(b, "}\n"...)
	}
	b = append(append(b, `{"op":"`...), op.Kind.String()...)
	b = strconv.AppendInt(append(b, `","comm":`...), int64(op.Comm), 10)
	b = appendOr(append(b, `,"source":`...), int64(op.Source), `"any"`)
	b = appendOr(append(b, `,"tag":`...), int64(op.Tag), `"any"`)
	if op.Kind == Arrive || op.Kind == Post {
		b = strconv.AppendInt(append(b, `,"id":`...), op.ID, 10)
	}
	if op.Size > 0 {
		b = strconv.AppendInt(append(b, `,"size":`...), int64(op.Size), 10)
	}
	b = appendOr(append(b, `,"match":`...), op.Match, "null")
	if op.AwaitsCollect {
		b = append(b, `,"awaits_collect":true`...)
	}
	return append(b, "}\n"...)
}

// appendOr appends n, or the word that stands for Any or None.
func appendOr(b []byte, n int64, word string) []byte {
	if n < 0 {
		return append(b, word...)
	}
	return strconv.AppendInt(b, n, 10)
}
