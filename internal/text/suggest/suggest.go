// Package suggest finds the name that a mistyped word was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/hbollon/go-edlib"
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
		d := edlib.OSADamerauLevenshteinDistance(word, candidate) // a swap of neighbours is one edit
		fragment := len(word) >= shortestFragment && strings.Contains(candidate, word)
		longer := strings.HasPrefix(word, strings.TrimSuffix(candidate, "y")) // as "policies" is
		if (fragment || longer || d <= len(candidate)/3) && (!ok || d < best) {
			name, ok, best = candidate, true, d
		}
	}
	return name, ok
}
