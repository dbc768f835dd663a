package lint

import (
	"path"
	"regexp"
	"strings"
	"testing"
)

// literals are names that users write or read, and that stand only as strings in a package's source.
var literals = []struct{ pkg, pattern, line string }{
	{"launch", `= "(NATS_\w+)"`, "environment: $1"},
	{"metrics", `newMetric\((\w+), "(\w+)"`, "metric: fairmatch_$2 $1"},
	{"internal/workloadfile", `\{"([a-z-]+)", (func|p\.)`, "workload file: $1"},
	{"internal/workloadfile", `(meanAnd\(n, q, |key.Value == |EqualFold\(p.text\(n\), )"(\w+)"`, "workload file: $2"},
}

// literalsAPI has a line for each of them.
func literalsAPI(t *testing.T) (lines []string) {
	t.Helper()
	for name, text := range files(t, ".go") {
		for _, l := range literals {
			if path.Dir(name) == l.pkg && !strings.HasSuffix(name, "_test.go") {
				pattern := regexp.MustCompile(l.pattern)
				for _, found := range pattern.FindAllString(text, -1) {
					lines = append(lines, pattern.ReplaceAllString(found, l.line))
				}
			}
		}
	}
	return lines
}
