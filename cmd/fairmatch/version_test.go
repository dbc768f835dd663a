package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// placeholder is archiveStamp outside an archive.
const placeholder = "$Format:%H %cs %(describe:tags,match=v[0-9]*)$"

func TestVersionNamesTheSourceAndTheToolchain(t *testing.T) {
	status, stdout, _ := fairmatch(t, "", "--version")
	assert.Zero(t, status)
	assert.Regexp(t, `^fairmatch version \w.*, `+regexp.QuoteMeta(runtime.Version()+" "+runtime.GOOS+"/"+runtime.GOARCH)+"\n$", stdout)

	const commit = "0123456789abcdef0123456789abcdef01234567 2026-01-02 "
	const unknown = "unknown (built by go run, with -buildvcs=false, or outside git)"
	for _, c := range []struct{ stamp, built, want string }{
		{placeholder, "v1.2.3", "v1.2.3"},
		{placeholder, "v0.0.0-20260102030405-0123456789ab+dirty", "v0.0.0-20260102030405-0123456789ab+dirty"},
		{placeholder, "(devel)", unknown},
		{placeholder, "", unknown},
		{commit + "v1.2.3", "v9.9.9", "v1.2.3 (commit 0123456789ab of 2026-01-02)"},
		{commit, "(devel)", "untagged (commit 0123456789ab of 2026-01-02)"},
		{commit + "%(describe:tags)", "(devel)", "untagged (commit 0123456789ab of 2026-01-02)"},
	} {
		assert.Equal(t, c.want, sourceVersion(c.stamp, c.built))
	}
}

func TestGitArchiveStampsTheVersion(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip("needs git")
	}
	if archiveStamp != placeholder {
		require.NotContains(t, archiveStamp, "$", "the test's placeholder is out of date")
		t.Skip("this is an archive, and stamped already")
	}
	dir := t.TempDir()
	for _, name := range []string{"version.go", ".gitattributes"} {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		// Under a git hook, the environment would point at the real repository.
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "Release")
	git("tag", "v1.2.3")
	stamp := regexp.MustCompile(`archiveStamp = "(.*)"`).FindStringSubmatch(git("archive", "v1.2.3"))
	require.NotNil(t, stamp)
	assert.Contains(t, sourceVersion(stamp[1], "(devel)"), "v1.2.3 (commit "+git("rev-parse", "HEAD")[:12]+" of ")
}
