package rankfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a file that is read.
const (
	MaxBytes = 256 << 20
	MaxSize  = 1 << 22 // of the world; a report has an entry for every rank

	maxCount   = 1 << 50 // which no run reaches, and thousands of which add up without overflow
	maxSeconds = 1 << 32 // which fits a time.Duration
)

// ErrLaterVersion is the cause of the error for a file of a later release.
var ErrLaterVersion = errors.New("audit it with the fairmatch that wrote it, or a later one")

// RankOf is the inverse of [Name].
func RankOf(name string) (rank int, ok bool) {
	rank, _ = strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "rank-"), ".json")) // only a number gives the name back
	return rank, rank >= 0 && name == Name(rank)
}

// Is reports whether a file says that it has this format, even if it is damaged
// further on. The name cannot tell, since a trace may have any.
func Is(path string) bool {
	file, err := open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	in := json.NewDecoder(text(file))
	if first, _ := in.Token(); first != json.Delim('{') {
		return false
	}
	for in.More() {
		var value json.RawMessage
		key, err := in.Token()
		if err != nil || in.Decode(&value) != nil {
			return false
		}
		if key == "format" {
			return string(value) == strconv.Quote(Format)
		}
	}
	return false
}

// Read reads a file, and checks that its ranks and figures are in range. It
// ignores fields that it does not know. The error does not name the file.
func Read(path string) (File, error) {
	file, err := open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(text(file))
	if err != nil {
		return File{}, err
	}

	// Unmarshal goes on past a value of the wrong type, so the format and the version
	// are known even if the rest has another shape.
	var f File
	err = json.Unmarshal(data, &f)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case len(data) == 0:
		err = errors.New("the file is empty")
	case isSyntax:
		err = fmt.Errorf("bad JSON at byte %d: %w", syntax.Offset, err)
	case f.Format == Format && f.Version > Version:
		err = fmt.Errorf("the file has version %d of the format, and this release reads up to %d: %w", f.Version, Version, ErrLaterVersion)
	case f.Format != Format && (err == nil || isMistyped):
		err = fmt.Errorf(`not a rank's file: it lacks "format": %q`, Format)
	case isMistyped:
		err = fmt.Errorf("bad %s: found %s, want %s", mistyped.Field, mistyped.Value, mistyped.Type.Kind())
	case err == nil:
		err = f.check()
	}
	if err != nil {
		return File{}, err
	}
	return f, nil
}

// open refuses a pipe, which could block, and could not be read again.
func open(path string) (file *os.File, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("not a regular file")
	case info.Size() > MaxBytes:
		err = fmt.Errorf("the file is over the limit of %d MiB", MaxBytes>>20)
	default:
		file, err = os.Open(path)
	}
	if named, ok := errors.AsType[*os.PathError](err); ok {
		err = named.Err
	}
	return file, err
}

func text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

func (f *File) check() (err error) {
	within := func(field string, value, lowest, highest int64) {
		if err == nil && (value < lowest || value > highest) {
			err = fmt.Errorf("bad %s %d: want %d to %d", field, value, lowest, highest)
		}
	}
	count := func(field string, value int) { within(field, int64(value), 0, maxCount) }
	rank := func(field string, value, lowest int) { within(field, int64(value), int64(lowest), int64(f.Size)-1) }
	seconds := func(value float64) { within("seconds", int64(value), 0, maxSeconds) }

	within("version", int64(f.Version), 1, Version)
	within("size", int64(f.Size), 1, MaxSize)
	rank("rank", f.Rank, 0)
	seconds(f.Seconds)
	count("omitted_comms", f.OmittedComms)
	for sender, served := range f.OmittedServed {
		rank("rank in omitted_served", sender, -1)
		count("omitted_served", served)
	}
	for _, c := range f.Comms {
		for _, s := range c.Sources {
			count("source", s.Source)
			rank("world_rank", s.WorldRank, -1)
			count("served", s.Served)
			count("max_wait", s.MaxWait)
			count("waiting", s.Waiting)
			if s.Worst != nil {
				count("count", s.Worst.Count)
				seconds(s.Worst.Seconds)
			}
			if s.Oldest != nil {
				count("passed_over", s.Oldest.PassedOver)
				seconds(s.Oldest.Seconds)
			}
		}
	}
	if err == nil && slices.Contains([]string{f.Policy, string(f.State)}, "") {
		err = errors.New(`"policy" or "state" is missing`)
	}
	return err
}
