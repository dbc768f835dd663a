package tracefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A field is a key that the format defines.
type field int

const (
	fieldOp field = iota
	fieldComm
	fieldSource
	fieldTag
	fieldID
	fieldMatch
	fieldSize
	fieldCancelled
	fieldAwaitsCollect
)

var fieldNames = [...]string{"op", "comm", "source", "tag", "id", "match", "size", "cancelled", "awaits_collect"}

// An object has the JSON text of each field of a line, or nil.
type object [len(fieldNames)][]byte

var errUnclosed = errors.New("the JSON object does not end on this line: want one whole object a line")

// split finds the fields of a line, which is not empty.
//
// It leaves the syntax to encoding/json, but not the keys: Unmarshal would take
// a recorder's own "ID" for "id", and the last of two "match" keys for the
// answer.
func split(line []byte) (o object, err error) {
	if line[0] != '{' || !json.Valid(line) {
		return o, syntaxError(line)
	}
	var key []byte
	start, depth := 1, 0
	for i := 1; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			for i++; line[i] != '"'; i++ {
				if line[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case depth > 0:
			if c == '}' || c == ']' {
				depth--
			}
		case c == ':':
			key, start = unquote(bytes.TrimSpace(line[start:i])), i+1
		case c == ',' || c == '}':
			if err := o.set(key, bytes.TrimSpace(line[start:i])); err != nil {
				return o, err
			}
			start = i + 1
		}
	}
	return o, nil
}

func (o *object) set(key, value []byte) error {
	for f, name := range &fieldNames {
		if string(key) != name {
			continue
		}
		if o[f] != nil {
			return fmt.Errorf("%q appears twice", name)
		}
		o[f] = value
		break
	}
	return nil
}

// unquote returns the text of a JSON string, and any other value as it is.
func unquote(value []byte) []byte {
	if len(value) == 0 || value[0] != '"' {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // the line is known to be valid
	return []byte(text)
}

func syntaxError(line []byte) error {
	switch line[0] {
	case '{':
	case '[':
		return errors.New("found a JSON array: want one object a line, which jq -c '.[]' makes of an array")
	default:
		return fmt.Errorf("want a JSON object, found %q: a trace is text or gzipped text, one object a line", excerpt(line))
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	err := decoder.Decode(new(json.RawMessage))
	switch {
	case err == nil:
		return fmt.Errorf("found %q after the JSON object: want one object a line, ended by LF or CRLF",
			excerpt(line[decoder.InputOffset():]))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errUnclosed
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("bad JSON at column %d: %w", syntax.Offset, err)
	}
	return fmt.Errorf("bad JSON: %w", err)
}

// excerpt shortens a piece of the input for an error.
func excerpt(text []byte) string {
	const most = 40
	if len(text) > most {
		return string(text[:most]) + "..."
	}
	return string(text)
}
