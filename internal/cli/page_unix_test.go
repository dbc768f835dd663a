//go:build unix

package cli_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fairmatch/fairmatch/internal/cli"
)

func assertHolds(t *testing.T, path, want string) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(text))
}

func TestAPagesPathIsCheckedAndLeftAsItWas(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(
		os.WriteFile("old", []byte("page"), 0o644), os.WriteFile("trace", []byte("events"), 0o644), os.Mkdir("folder", 0o755),
		os.Symlink("trace", "link"), os.Symlink("no/where", "broken"), unix.Mkfifo("fifo", 0o644)))
	for path, want := range map[string]string{
		"new":      "",
		"old":      "",
		"fifo":     "", // to open it would block
		"":         "--html needs the name of a file",
		"-":        "--html needs the name of a file",
		"--json":   "--html needs the name of a file",
		"folder":   "--html: open folder: is a directory",
		"no/where": "--html: open no/where: no such file or directory",
		"broken":   "--html: open broken: no such file or directory",
		"link":     "--html link would overwrite the trace: name another file",
	} {
		if err := cli.CheckPagePath(path, "trace"); want == "" {
			assert.NoError(t, err, path)
		} else {
			assert.EqualError(t, err, want)
		}
	}
	assert.NoError(t, cli.CheckPagePath("trace", ""))
	left, err := filepath.Glob("*")
	require.NoError(t, err)
	assert.Equal(t, []string{"broken", "fifo", "folder", "link", "old", "trace"}, left)
	assertHolds(t, "old", "page")
	assertHolds(t, "trace", "events")
}

func TestAPageReplacesAFileOnlyOnceItIsDrawn(t *testing.T) {
	t.Chdir(t.TempDir())
	draw := func(text string, err error) func(io.Writer) error {
		return func(w io.Writer) error { _, _ = io.WriteString(w, text); return err }
	}
	require.NoError(t, cli.WritePage("page", draw("whole", nil)))
	assert.EqualError(t, cli.WritePage("page", draw("half", io.EOF)), "--html: EOF")
	assertHolds(t, "page", "whole")
	assert.EqualError(t, cli.WritePage(".", draw("", nil)), "--html: open .: is a directory")
}
