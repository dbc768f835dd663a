package main

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:,+-][\w./:,+=-]*$`)

// shellWord quotes s for a POSIX shell, if it needs that.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
