package mpienv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckGivesABuiltInPolicyAndItsProperName(t *testing.T) {
	for given, want := range map[string]struct {
		name    string
		builtIn bool
	}{
		" Lowest-Rank ": {"lowest-rank", true},
		"NATIVE":        {"native", false},
		"Mine.so":       {"Mine.so", false},
		"lib/Mine":      {"lib/Mine", false},
	} {
		s := Settings{Policy: given}
		policy, err := s.Check()
		require.NoError(t, err)
		assert.Equal(t, Settings{Policy: want.name}, s)
		assert.Equal(t, want.builtIn, policy != nil, given)
	}
}

func TestCheckLeavesAnEmptyFolderAndItsAbsolutePath(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	s := Settings{Policy: DefaultPolicy, Out: "a/b", Trace: true}
	policy, err := s.Check()
	require.NoError(t, err)
	assert.NotNil(t, policy)
	assert.Equal(t, filepath.Join(here, "a", "b"), s.Out)
	entries, err := os.ReadDir(s.Out)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestCheckNamesTheCauseOfARefusal(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	refused := map[Settings]string{
		{Policy: "nativ"}:                  `^unknown policy "nativ" \(did you mean "native"\?\): want one of .*round-robin, .*, native; or the path of a .so file`,
		{Policy: "weighted,lowest-rank"}:   `^unknown policy "weighted,lowest-rank"`,
		{Policy: "Native", Trace: true}:    "^policy native cannot give a trace.*: leave out --trace or FAIRMATCH_TRACE$",
		{Policy: "weighted", Trace: true}:  "^a trace needs a folder",
		{Policy: DefaultPolicy, Out: file}: `^cannot keep figures in the folder ".*file": mkdir `,
	}
	if _, err := os.Stat("/proc/self/fdinfo"); err == nil { // in which not even root can write
		refused[Settings{Policy: DefaultPolicy, Out: "/proc/self/fdinfo"}] = `^cannot keep figures in the folder "/proc/self/fdinfo": open `
	}
	for s, want := range refused {
		_, err := s.Check()
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}
