//go:build unix

package supervise

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/mpitest"
)

// A user sits at a terminal, where a shell with job control runs.
type user struct {
	t        *testing.T
	terminal *os.File

	mu     sync.Mutex
	screen string
}

// sitDown runs commands, in which "$0" is a supervisor of two ranks. Rank 0 runs script.
func sitDown(t *testing.T, commands, script string) *user {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		mpitest.Lacking(t, "bash")
	}
	shell := exec.Command("bash", "-mc", commands, os.Args[0])
	shell.Env = append(os.Environ(), scriptVariable+"=[ $R = 0 ] || exit 0; "+script)
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 30, Cols: 99})
	require.NoError(t, err)
	u := &user{t: t, terminal: terminal}
	var reading sync.WaitGroup
	reading.Go(func() {
		_, _ = io.Copy(writerFunc(func(b []byte) (int, error) {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.screen += strings.ReplaceAll(string(b), "\r", "")
			return len(b), nil
		}), terminal)
	})
	t.Cleanup(func() {
		_ = shell.Process.Kill()
		_ = shell.Wait()
		_ = terminal.Close()
		reading.Wait()
	})
	return u
}

// sees waits for text, and returns all that is on the screen.
func (u *user) sees(text string) (screen string) {
	u.t.Helper()
	require.EventuallyWithT(u.t, func(t *assert.CollectT) {
		u.mu.Lock()
		defer u.mu.Unlock()
		screen = u.screen
		assert.Contains(t, screen, text)
	}, 20*time.Second, 5*time.Millisecond)
	return screen
}

func (u *user) types(keys string) {
	_, err := u.terminal.WriteString(keys)
	require.NoError(u.t, err)
}

func TestAProgramAtATerminalPromptsAndReads(t *testing.T) {
	u := sitDown(t, `"$0"; echo over`, `
		printf 'name? '; read name; echo "hello $name"
		stty -echo; sleep 0.3; printf 'password? '; read word; stty echo; echo "${#word} letters"
		stty -icanon; sleep 0.3; printf 'key? '; dd bs=1 count=1 >/dev/null 2>&1; stty icanon; sleep 0.3; echo pressed
		echo "$(wc -c | tr -d ' ') more"`)
	for _, step := range [][2]string{{"name? ", "Ada\n"}, {"password? ", "sesame\n"}, {"key? ", "y"}, {"pressed\n", "abc\x04\x04"}} {
		u.sees(step[0])
		u.types(step[1])
	}
	assert.Equal(t, "name? Ada\nhello Ada\npassword? 6 letters\nkey? ypressed\nabc3 more\nover\n", u.sees("over\n"))
}

func TestRanksWriteToATerminalIfTheSupervisorDoes(t *testing.T) {
	u := sitDown(t, `"$0"; "$0" | cat; echo over`, `if [ -t 1 ]; then stty size <&1; else echo pipe; fi`)
	assert.Equal(t, "30 99\npipe\nover\n", u.sees("over\n"))
}

func TestTheTerminalIsLeftAsItWasFound(t *testing.T) {
	u := sitDown(t, `set +m; before=$(stty -g); "$0"; [ $before = $(stty -g) ] && echo same; echo over`, `stty raw -echo; sleep 0.3`)
	assert.Contains(t, u.sees("over"), "same")
}

func TestAJobInTheBackgroundLeavesTheShellItsInput(t *testing.T) {
	const (
		script = `echo ready; read line; echo "rank got $line"`
		after  = `echo behind; sleep 0.5; read line; echo "shell got $line"; fg; echo over`
	)
	for name, commands := range map[string]string{"from the start": `"$0" & ` + after, "after Ctrl-Z": `"$0"; bg; ` + after} {
		t.Run(name, func(t *testing.T) {
			u := sitDown(t, commands, script)
			if u.sees("ready"); name == "after Ctrl-Z" {
				u.types("\x1a")
			}
			u.sees("behind")
			u.types("one\n")
			u.sees("shell got one")
			u.types("two\n")
			assert.Contains(t, u.sees("over"), "rank got two")
		})
	}
}

func TestRankZeroReadsItsRedirectedInputAndNotTheKeyboard(t *testing.T) {
	master, other, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = master.Close(), other.Close() })
	_, err = master.WriteString("another terminal\n")
	require.NoError(t, err)
	u := sitDown(t, `echo a pipe | "$0"; "$0" <`+other.Name()+`; echo over`, `read line; echo "from $line"`)
	assert.Equal(t, "from a pipe\nfrom another terminal\nover\n", u.sees("over\n"))
}

func TestAPagerKeepsItsKeys(t *testing.T) {
	u := sitDown(t, `"$0" | { read _; stty -icanon </dev/tty; echo paging; sleep 0.5; echo "pager got $(dd bs=1 count=1 </dev/tty 2>/dev/null)"; }`,
		`echo line; sleep 1`)
	u.sees("paging")
	u.types("q")
	u.sees("pager got q")
}

// Bash takes the terminal on its input for its own if it can, and hangs it up at the end.
func TestRankZeroCannotClaimItsTerminal(t *testing.T) {
	u := sitDown(t, `"$0"; echo over`, `exec bash -c '(sleep 0.3; echo late) & echo early'`)
	assert.Equal(t, "early\nlate\nover\n", u.sees("over\n"))
}

func TestWhatRankZeroWritesToItsInputIsShown(t *testing.T) {
	u := sitDown(t, `"$0"; echo over`, `printf '> ' >&0; read line; echo thanks >&0; sleep 0.3`)
	u.sees("> ")
	u.types("a\tb\x01\n")
	assert.Equal(t, "> a\tb^A\nthanks\nover\n", u.sees("over\n"))
}
