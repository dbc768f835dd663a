package lint

import (
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// libraryAPI has a line for each exported name, field and method.
func libraryAPI(t *testing.T) (lines []string) {
	t.Helper()
	var public []string
	for _, pkg := range slices.Concat(append(layers, kits)...) {
		if !strings.HasPrefix(pkg, "cmd/") {
			public = append(public, pkg)
		}
	}
	for _, pkg := range load(t, public...) {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, feature := range describe(object) {
					lines = append(lines, strings.TrimPrefix(pkg.Path(), module+"/")+": "+feature)
				}
			}
		}
	}
	return lines
}

// wordsAPI has a line for each word that programs and scripts rely on, though
// its constant is internal.
func wordsAPI(t *testing.T) (lines []string) {
	t.Helper()
	for _, pkg := range load(t, "internal/bootstrap/jobenv", "internal/inspect", "internal/mpijob/mpienv", "internal/trace/audit") {
		for _, name := range pkg.Scope().Names() {
			c, ok := pkg.Scope().Lookup(name).(*types.Const)
			if !ok || !c.Exported() || c.Val().Kind() != constant.String {
				continue
			}
			switch word := constant.StringVal(c.Val()); {
			case strings.HasPrefix(word, "FAIRMATCH_"):
				lines = append(lines, "environment: "+word)
			case strings.HasSuffix(c.Type().String(), "audit.Kind"):
				lines = append(lines, fmt.Sprintf("json: audit .illegal_answers[].kind = %q", word))
			case strings.HasSuffix(c.Type().String(), "inspect.Kind"):
				lines = append(lines, fmt.Sprintf("json: inspect .findings[].kind = %q", word))
			case strings.HasSuffix(c.Type().String(), "inspect.State"):
				lines = append(lines, fmt.Sprintf("json: inspect .ranks[].state = %q", word))
			}
		}
	}
	return lines
}

// load returns the module's packages, as the compiler exports them.
func load(t *testing.T, names ...string) (packages []*types.Package) {
	t.Helper()
	var paths []string
	for _, name := range names {
		paths = append(paths, module+"/"+name)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(goTool(t, append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range paths {
		pkg, err := imports.Import(path)
		require.NoError(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

func describe(object types.Object) (lines []string) {
	short := func(other *types.Package) string {
		if other == object.Pkg() {
			return ""
		}
		return other.Name()
	}
	if c, ok := object.(*types.Const); ok {
		return []string{fmt.Sprint(types.ObjectString(object, short), " = ", c.Val())}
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
		lines = append(lines, describeFields(object.Name(), fields, short)...)
		for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
			if promoted := len(method.Index()) > 1; promoted && method.Obj().Exported() {
				lines = append(lines, types.SelectionString(method, short))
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

func describeFields(owner string, fields *types.Struct, short types.Qualifier) (lines []string) {
	for i := range fields.NumFields() {
		f := fields.Field(i)
		if f.Exported() {
			line := fmt.Sprintf("field %s.%s %s %s", owner, f.Name(), types.TypeString(f.Type(), short), fields.Tag(i))
			lines = append(lines, strings.TrimSpace(line))
		}
		if inner, ok := f.Type().Underlying().(*types.Struct); ok && f.Embedded() {
			lines = append(lines, describeFields(owner, inner, short)...)
		}
	}
	return lines
}
