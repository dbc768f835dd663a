package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"

	"github.com/fairmatch/fairmatch/internal/cli"
)

// The real commands are tested in cmd/fairmatch.

type result struct {
	status         int
	stdout, stderr string
}

type noteKey struct{}

// mylab runs a line under a user's own command, whose "copy" echoes its input and then fails with err.
func mylab(t *testing.T, line string, err error) result {
	root := &cobra.Command{Use: "mylab", Example: "  fairmatch copy"}
	sub := &cobra.Command{
		Use: "copy", Example: "  fairmatch run -n 2 fairmatch copy",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, _ = io.Copy(cmd.OutOrStdout(), cmd.InOrStdin())
			fmt.Fprint(cmd.ErrOrStderr(), cmd.Context().Value(noteKey{}))
			return err
		},
	}
	sub.Flags().IntP("ranks", "n", 0, "")
	sub.Flags().Uint64("seed", 0, "")
	sub.Flags().Float64("share", 0, "")
	sub.Flags().Duration("think", 0, "")
	sub.Flags().BoolP("verbose", "v", false, "")
	root.AddCommand(sub, &cobra.Command{Use: "secret", Hidden: true, Run: func(*cobra.Command, []string) {}})

	var stdout, stderr strings.Builder
	ctx := context.WithValue(t.Context(), noteKey{}, "note\n")
	status := cli.Execute(ctx, root, append([]string{}, strings.Fields(line)...), strings.NewReader("input"), &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

func TestACommandGetsItsStreamsAndGivesItsStatus(t *testing.T) {
	assert.Equal(t, result{0, "input", "note\n"}, mylab(t, "copy", nil))
	assert.Equal(t, result{7, "input", "note\n"}, mylab(t, "copy", fmt.Errorf("wrapped: %w", cli.ExitStatus(7))))
	assert.Equal(t, result{2, "input", "note\nmylab: bad input\n"}, mylab(t, "copy", errors.New("bad input")))
	assert.EqualError(t, cli.ExitStatus(7), "exit status 7")
}

func TestHelpHasExamplesUnderTheUsersOwnName(t *testing.T) {
	const zsh = "  source <(mylab completion zsh)"
	const shells = "  source <(mylab completion bash)\n  mylab completion fish | source\n  mylab completion powershell | Out-String | Invoke-Expression\n" + zsh
	for line, want := range map[string]string{
		"":                    "  mylab copy",
		"help":                "  mylab copy",
		"help copy":           "  fairmatch run -n 2 mylab copy",
		"help copy and more":  "  fairmatch run -n 2 mylab copy",
		"help help":           "  mylab help sim\n  mylab help completion zsh",
		"completion":          shells,
		"help completion zsh": zsh,
	} {
		r := mylab(t, line, nil)
		assert.Equal(t, result{stdout: r.stdout}, r, line)
		assert.Contains(t, r.stdout, "Examples:\n"+want+"\n\n", line)
	}
}

func TestAMistakeGetsOneLine(t *testing.T) {
	const see = `: see "mylab copy --help"`
	for line, want := range map[string]string{
		"copi more":           `unknown command "copi" (did you mean "copy"?): want one of completion, copy, help`,
		"help secret":         `unknown command "secret": want one of completion, copy, help`,
		"help completion csh": `unknown command "csh" (did you mean "zsh"?): want one of bash, fish, powershell, zsh`,
		"completion nu":       `unknown shell "nu": want one of bash, fish, powershell, zsh`,
		"version":             `unknown command "version" (did you mean "--version"?)`,
		"--what":              `unknown flag "--what": see "mylab --help"`,

		"copy --v":           `unknown flag "--v" (did you mean "-v"?)` + see,
		"copy --nx":          `unknown flag "--nx"` + see,
		"copy --x":           `unknown flag "--x"` + see,
		"copy -vx":           `unknown flag "-vx"` + see,
		"copy box -v -x":     `unknown flag "-x"` + see,
		"copy --think=1s -s": `unknown flag "-s"` + see,
		"copy -v -nodes=4":   `unknown flag "-nodes"` + see,

		"copy -v -n many":              `bad -n "many": want a whole number`,
		"copy nmany --ranks=many":      `bad -n "many": want a whole number`,
		"copy -n 99999999999999999999": `bad -n "99999999999999999999": want a smaller number`,
		"copy -n1.5":                   `bad -n "1.5": want a whole number`,
		"copy --seed -1":               `bad --seed "-1": want a whole number, 0 or more`,
		"copy --share half":            `bad --share "half": want a number, such as 0.15`,
		"copy --think 5":               `bad --think "5": want a time with a unit, such as 10us, 2ms or 1s`,
		"copy --verbose=very":          `bad -v "very": want true or false`,
		"copy --think":                 `flag needs an argument: --think`,
	} {
		assert.Equal(t, result{2, "", "mylab: " + want + "\n"}, mylab(t, line, nil), line)
	}
}

func TestANameIsFoundInAnyCase(t *testing.T) {
	names := []string{"recv", "mprobe"}
	for want, word := range []string{"recv", "MProbe"} {
		i, err := cli.FindName("way", word, names)
		assert.NoError(t, err)
		assert.Equal(t, want, i)
	}
	_, err := cli.FindName("way", "probe", names)
	assert.EqualError(t, err, `unknown way "probe" (did you mean "mprobe"?): want one of recv, mprobe`)
}

func TestOnlyWordsThatAShellWouldChangeAreQuoted(t *testing.T) {
	for word, want := range map[string]string{"./a-b:1,c+d=e_f": "./a-b:1,c+d=e_f", "": "''", "=ls": "'=ls'", "a b": "'a b'", "$x": "'$x'", "it's": `'it'\''s'`} {
		assert.Equal(t, want, cli.ShellWord(word))
	}
}

func TestCompletionOfAFolderAndOfAFlagThatIsNotThere(t *testing.T) {
	_, directive := cli.CompleteFolder(nil, nil, "")
	assert.Equal(t, cobra.ShellCompDirectiveFilterDirs, directive)
	assert.Panics(t, func() {
		cli.CompleteFlags(new(cobra.Command), map[string]cobra.CompletionFunc{"none": cli.CompleteFile})
	})
}
