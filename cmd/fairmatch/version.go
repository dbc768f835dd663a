package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// archiveStamp is filled in by "git archive", as .gitattributes asks, because an
// archive has no history from which Go could take a version.
const archiveStamp = "$Format:%H %cs %(describe:tags,match=v[0-9]*)$"

// version is the text of --version.
func version() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return fmt.Sprintf("%s, %s %s/%s", sourceVersion(archiveStamp, built), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// sourceVersion prefers the archive's stamp to what Go recorded, which may
// describe a repository that the archive was unpacked into.
func sourceVersion(stamp, built string) string {
	if words := strings.Fields(stamp); !strings.HasPrefix(stamp, "$") {
		name := "untagged"
		if len(words) > 2 && strings.HasPrefix(words[2], "v") { // an old git leaves the placeholder
			name = words[2]
		}
		return fmt.Sprintf("%s (commit %.12s of %s)", name, words[0], words[1])
	}
	if built == "" || built == "(devel)" {
		return "unknown (built by go run, with -buildvcs=false, or outside git)"
	}
	return built
}
