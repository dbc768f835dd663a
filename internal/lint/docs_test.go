package lint

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var repository = os.DirFS(root)

// files returns the text of each file whose name has this ending, by path.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && entry.Name() == ".git":
			err = fs.SkipDir
		case strings.HasSuffix(name, suffix):
			var text []byte
			text, err = fs.ReadFile(repository, name)
			all[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
		return err
	}))
	require.NotEmpty(t, all)
	return all
}

// squeeze makes code comparable whatever its indentation.
func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

var (
	goBlock = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	elision = regexp.MustCompile(`(?m)^\s*// (\.\.\.|…).*$`)
)

// Code that is quoted from a Go file is compiled, and vetted, with that file. A
// line of "// ..." stands for whatever is left out.
func TestCodeInTheDocsIsQuotedFromCodeThatCompiles(t *testing.T) {
	var sources []string
	for _, text := range files(t, ".go") {
		sources = append(sources, squeeze(text))
	}
	for page, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			quoted := slices.ContainsFunc(sources, func(source string) (found bool) {
				for _, part := range elision.Split(block[1], -1) {
					if _, source, found = strings.Cut(source, squeeze(part)); !found {
						break
					}
				}
				return found
			})
			assert.True(t, quoted, "%s has code that is in no Go file:\n%s", page, block[1])
		}
	}
}

var (
	anyBlock   = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInASlug = regexp.MustCompile(`[^\pL\pN _-]`)
	mention    = regexp.MustCompile(`docs/[\w-]+\.md`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, l := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := page, l[2]
			if l[1] != "" {
				target = path.Join(path.Dir(page), l[1])
			}
			_, err := fs.Stat(repository, target)
			if assert.NoError(t, err, "a link in %s", page) && anchor != "" {
				assert.Contains(t, anchors(pages[target]), anchor, "%s links to a heading of %s", page, target)
			}
		}
	}
	for file, text := range files(t, ".go") {
		for _, page := range mention.FindAllString(text, -1) {
			assert.NotEmpty(t, pages[page], "%s mentions %s", file, page)
		}
	}
}

func anchors(page string) (slugs []string) {
	for _, h := range heading.FindAllStringSubmatch(page, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInASlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return slugs
}
