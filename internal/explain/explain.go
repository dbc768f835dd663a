// Package explain puts into words what a call waited for, and what was waiting
// instead.
package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fairmatch/fairmatch/match"
)

const (
	// scanLimit keeps a timeout cheap when a deep queue waits.
	scanLimit = 1000
	// listLimit is the most numbers that a list spells out.
	listLimit = 5
)

// Pattern names a source and tag, as in "rank 3, any tag".
func Pattern(source, tag int) string {
	from, with := "any source", "any tag"
	if source != match.AnySource {
		from = fmt.Sprint("rank ", source)
	}
	if tag != match.AnyTag {
		with = fmt.Sprint("tag ", tag)
	}
	return from + ", " + with
}

// Miss says what is waiting in e, given that none of it fits a receive from
// source.
func Miss[M, R any](e *match.Engine[M, R], source int) string {
	total, _ := e.Len()
	if total == 0 {
		return "no message is waiting"
	}
	if source == match.AnySource {
		return Count(total, "message") + " waiting, none with that tag"
	}
	n := 0
	var tags []int
	for env := range e.Unexpected(source) {
		if n++; n > scanLimit {
			return fmt.Sprintf("rank %d has over %d messages waiting, the first of them with %s", source, scanLimit, List("tag", tags))
		}
		if len(tags) <= listLimit && !slices.Contains(tags, env.Tag) {
			tags = append(tags, env.Tag)
		}
	}
	switch {
	case n == 0:
		return fmt.Sprintf("rank %d has no message waiting; other ranks have %d", source, total)
	case n > 1 && len(tags) == 1:
		return fmt.Sprintf("rank %d has %d messages waiting, all with tag %d", source, n, tags[0])
	default:
		return fmt.Sprintf("rank %d has %s waiting, with %s", source, Count(n, "message"), List("tag", tags))
	}
}

// Count gives "1 message" or "2 messages".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// List gives "tag 8" or "tags 1, 2, 3", and cuts a long list short.
func List(noun string, numbers []int) string {
	if len(numbers) != 1 {
		noun += "s"
	}
	words := make([]string, min(len(numbers), listLimit))
	for i := range words {
		words[i] = strconv.Itoa(numbers[i])
	}
	list := noun + " " + strings.Join(words, ", ")
	if len(numbers) > listLimit {
		list += " and more"
	}
	return list
}

// Ranges gives sorted ranks as "2, 5, 6, 9-255", in at most that many parts, and
// the number of ranks that it has left out.
func Ranges(ranks []int, most int) (list string, more int) {
	var parts []string
	for len(ranks) > 0 && len(parts) < most {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		part := strconv.Itoa(ranks[0])
		if n > 2 {
			part += "-" + strconv.Itoa(ranks[n-1])
		} else {
			n = 1
		}
		parts, ranks = append(parts, part), ranks[n:]
	}
	return strings.Join(parts, ", "), len(ranks)
}
