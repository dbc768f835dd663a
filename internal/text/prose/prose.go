// Package prose writes numbers, times and lists as the reports show them.
package prose

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/fairmatch/fairmatch/internal/text/explain"
)

// Int writes 10200 as "10,200".
func Int(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// Count writes "1 rank" or "2,000 ranks".
func Count(n int, noun string) string { return Int(n) + " " + explain.Noun(n, noun) }

// Ratio writes 2.46 as "2.5", and 199.6 as "200".
func Ratio(x float64) string {
	if x < 10 {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return Int(int(x + 0.5))
}

// Duration writes d to three significant figures, as a flag would accept it.
func Duration(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// List writes "a", "a and b" or "a, b and c".
func List(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}

// Ranges writes sorted ranks as "2, 5, 6, 9-255", and after that many parts
// counts the rest.
func Ranges(ranks []int, most int) string {
	list, more := explain.Ranges(ranks, most)
	if more > 0 {
		list += " and " + Int(more) + " more"
	}
	return list
}
