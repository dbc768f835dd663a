package jobaudit

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fairmatch/fairmatch/internal/text/explain"
	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// What a sentence lists, before it counts the rest.
const shownItems, shownRanges = 3, 12

// printable quotes text that a terminal would not show as it is.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsGraphic(c) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func some(items []string, separator string) string {
	if more := len(items) - shownItems; more > 0 {
		return fmt.Sprintf("%s%sand %s more", strings.Join(items[:shownItems], separator), separator, prose.Int(more))
	}
	return strings.Join(items, separator)
}

func someNames(names []string) string { return printable(some(names, ", ")) }

func rankList(ranks []int) string {
	return explain.Noun(len(ranks), "rank") + " " + prose.Ranges(ranks, shownRanges)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func timeTaken(seconds float64) string { return prose.Duration(duration(seconds)) }

func (p Path) sender() string {
	switch {
	case p.Source < 0:
		return fmt.Sprintf("another job's rank %d", p.CommSource)
	case p.Source != p.CommSource:
		return fmt.Sprintf("rank %d (%d in the communicator)", p.Source, p.CommSource)
	}
	return fmt.Sprint("rank ", p.Source)
}

func (p Path) comm() string {
	switch {
	case p.Comm == 0 && (p.CommName == "" || p.CommName == "MPI_COMM_WORLD"):
		return "MPI_COMM_WORLD"
	case p.CommName == "":
		return fmt.Sprint("communicator ", p.Comm)
	}
	return fmt.Sprintf("communicator %d %s", p.Comm, strconv.QuoteToGraphic(p.CommName))
}

func (p Path) describe() string {
	return fmt.Sprintf("%s to rank %d on %s", p.sender(), p.Receiver, p.comm())
}
