package policyname

import "strings"

// Nearest returns the name that word was most likely meant to be: one that
// contains it, or else the one that is the fewest edits away, if those change
// at most a third of it. The names are in lower case.
func Nearest(word string, names []string) (name string, ok bool) {
	const shortestFragment = 3 // one or two letters are in almost every name
	word = strings.ToLower(word)
	best := 0
	for _, candidate := range names {
		d := distance(word, candidate)
		if len(word) >= shortestFragment && strings.Contains(candidate, word) {
			d = 0
		}
		if d <= len(candidate)/3 && (!ok || d < best) {
			name, ok, best = candidate, true, d
		}
	}
	return name, ok
}

// distance is Levenshtein's, over bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
