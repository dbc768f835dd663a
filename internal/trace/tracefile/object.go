package tracefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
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
	fieldCollect
)

var fieldNames = [...]string{"op", "comm", "source", "tag", "id", "match", "size", "cancelled", "awaits_collect", "collect"}

// An object has the JSON text of each field of a line, or "".
type object [len(fieldNames)]string

var errUnclosed = errors.New("the JSON object does not end on this line: want one whole object a line")

// split finds the fields of a line, which is not empty.
//
// json.Unmarshal would take a recorder's own "ID" for "id", and the last of two
// "match" keys for the answer, so gjson walks the keys.
func split(line []byte) (o object, err error) {
	if line[0] != '{' || !json.Valid(line) {
		return o, syntaxError(line)
	}
	gjson.ParseBytes(line).ForEach(func(key, value gjson.Result) bool {
		f := slices.Index(fieldNames[:], key.Str)
		switch {
		case f < 0:
		case o[f] != "":
			err = fmt.Errorf("%q appears twice", key.Str)
		default:
			o[f] = value.Raw
		}
		return err == nil
	})
	return o, err
}

// unquote returns the text of a JSON string, and any other value as it is.
func unquote(value string) string {
	if strings.HasPrefix(value, `"`) {
		return gjson.Parse(value).Str
	}
	return value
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
func excerpt[Text string | []byte](text Text) string {
	const most = 40
	if len(text) > most {
		return string(text[:most]) + "..."
	}
	return string(text)
}
