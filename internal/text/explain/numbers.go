package explain

import (
	"strconv"
	"strings"
)

// listLimit is the most numbers that a list spells out.
const listLimit = 5

// Noun gives the form of noun for n of them.
func Noun(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// Count gives "1 message" or "2000 messages".
func Count(n int, noun string) string { return strconv.Itoa(n) + " " + Noun(n, noun) }

// List gives "tag 8" or "tags 1, 2, 3", and cuts a long list short.
func List(noun string, numbers []int) string {
	words := make([]string, min(len(numbers), listLimit))
	for i := range words {
		words[i] = strconv.Itoa(numbers[i])
	}
	list := Noun(len(numbers), noun) + " " + strings.Join(words, ", ")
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
