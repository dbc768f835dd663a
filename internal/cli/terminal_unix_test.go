//go:build unix

package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/cli"
)

func TestOnlyATerminalThatIsNotDumbIsCapable(t *testing.T) {
	master, terminal, err := pty.Open()
	require.NoError(t, err)
	defer master.Close()
	defer terminal.Close()
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	defer file.Close()
	for _, c := range []struct {
		w               io.Writer
		term, noColor   string
		capable, colour bool
	}{
		{terminal, "xterm", "", true, true},
		{terminal, "xterm", "1", true, false},
		{terminal, "dumb", "", false, false},
		{file, "xterm", "", false, false},
		{io.Discard, "xterm", "", false, false},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		assert.Equal(t, c.capable, cli.IsCapableTerminal(c.w), c)
		assert.Equal(t, c.colour, cli.WantsColor(c.w), c)
	}
}
