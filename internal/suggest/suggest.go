// Package suggest finds the name that a mistyped word was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// Unknown is the error for a word that is not among the names of some kind of
// thing. It ends with what is wanted instead.
func Unknown(what, word string, names []string, want string) error {
	hint := ""
	if near, ok := Nearest(word, names); ok {
		hint = Hint(near)
	}
	return fmt.Errorf("unknown %s %q%s: want %s", what, word, hint, want)
}

// Hint follows a mistyped word in an error.
func Hint(name string) string { return fmt.Sprintf(" (did you mean %q?)", name) }

// Nearest returns the name that word was most likely meant to be: the one that is
// the fewest edits away, of those that contain it, start it, or differ from it in
// at most a third of their letters. The names are in lower case.
func Nearest(word string, names []string) (name string, ok bool) {
	const shortestFragment = 3 // one or two letters are in almost every name
	word = strings.ToLower(word)
	best := 0
	for _, candidate := range names {
		d := distance(word, candidate)
		fragment := len(word) >= shortestFragment && strings.Contains(candidate, word)
		longer := strings.HasPrefix(word, strings.TrimSuffix(candidate, "y")) // as "policies" is
		if (fragment || longer || d <= len(candidate)/3) && (!ok || d < best) {
			name, ok, best = candidate, true, d
		}
	}
	return name, ok
}

// distance is Levenshtein's, over bytes, except that to swap two neighbours is
// one edit.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
