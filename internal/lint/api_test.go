package lint

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add what is new to api.txt")

// Whatever is in api.txt stays for good, so -update only ever adds to it.
func TestTheAPIIsAsRecorded(t *testing.T) {
	record := filepath.Join(root, "api.txt")
	recorded := strings.FieldsFunc(files(t, "api.txt")["api.txt"], func(r rune) bool { return r == '\n' })
	current := slices.Concat(libraryAPI(t), commandAPI(t))

	gone := slices.DeleteFunc(slices.Clone(recorded), func(line string) bool { return slices.Contains(current, line) })
	assert.Empty(t, gone, "programs may depend on these, so they cannot change or go")

	added := slices.DeleteFunc(current, func(line string) bool { return slices.Contains(recorded, line) })
	if !*update {
		assert.Empty(t, added, "if these are to stay for good, run: go test ./internal/lint -update")
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded, added))))
	require.NoError(t, os.WriteFile(record, []byte(strings.Join(all, "\n")+"\n"), 0o644))
}

// libraryAPI has a line for each exported name, field and method.
func libraryAPI(t *testing.T) (lines []string) {
	t.Helper()
	var public []string
	for _, pkg := range slices.Concat(append(layers, kits)...) {
		if !strings.HasPrefix(pkg, "cmd/") {
			public = append(public, module+"/"+pkg)
		}
	}
	compiled := map[string]string{}
	for line := range strings.Lines(goTool(t, append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		pkg, err := imports.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, feature := range describe(object) {
					lines = append(lines, strings.TrimPrefix(path, module+"/")+": "+feature)
				}
			}
		}
	}
	return lines
}

func describe(object types.Object) (lines []string) {
	short := func(other *types.Package) string {
		if other == object.Pkg() {
			return ""
		}
		return other.Name()
	}
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprint(types.ObjectString(object, short), " = ", constant.Val())}
	}
	named, ok := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !ok {
		return []string{types.ObjectString(object, short)}
	}

	if fields, ok := named.Underlying().(*types.Struct); ok {
		// A field that makes a struct incomparable breaks programs too.
		lines = append(lines, fmt.Sprintf("type %s struct", types.TypeString(named, short)))
		if types.Comparable(named) && fields.NumFields() > 0 && fields.Field(0).Exported() {
			lines = append(lines, fmt.Sprintf("type %s is comparable", object.Name()))
		}
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				line := fmt.Sprintf("field %s.%s %s %s", object.Name(), f.Name(), types.TypeString(f.Type(), short), fields.Tag(i))
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	} else {
		// An interface is one line, since another method breaks its implementations.
		lines = append(lines, types.ObjectString(object, short))
	}
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, types.ObjectString(method, short))
		}
	}
	return lines
}

// commandAPI has a line for each flag of each subcommand, as its completion
// lists them.
func commandAPI(t *testing.T) (lines []string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "fairmatch.exe")
	goTool(t, "build", "-o", program, module+"/cmd/fairmatch")
	complete := func(args ...string) []string {
		out, err := exec.CommandContext(t.Context(), program, append([]string{"__completeNoDesc"}, args...)...).Output()
		require.NoError(t, err)
		return slices.DeleteFunc(strings.Fields(string(out)), func(word string) bool { return word[0] == ':' })
	}
	for _, command := range append(complete(""), "") {
		words := strings.Fields(command)
		for _, flag := range complete(append(words, "-")...) {
			lines = append(lines, "command: "+strings.Join(slices.Concat([]string{"fairmatch"}, words, []string{flag}), " "))
		}
	}
	return lines
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}
