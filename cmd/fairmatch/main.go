// Fairmatch simulates starvation, checks matching traces and launches jobs.
// Run "fairmatch help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// commands has a constructor for each subcommand. Each adds itself, from its
// own file.
var commands []func() *cobra.Command

// An exitStatus ends the program with that status, after a command has already
// said why. Any other error is bad usage or input, and exits with 2.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	os.Exit(execute(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return explainBadFlag(cmd, args, err) })
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addBuiltIns(root)

	var status exitStatus
	if cmd, err := root.ExecuteContextC(ctx); err != nil && !errors.As(err, &status) {
		if cmd == root {
			err = explainBadCommand(root, args, err)
		}
		fmt.Fprintln(stderr, "fairmatch:", err)
		status = 2
	}
	return int(status)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "fairmatch",
		Short: "MPI-style message matching in which no sender starves",
		Example: `  fairmatch sim
  fairmatch sim --workload ray --html report.html
  fairmatch audit trace.jsonl
  fairmatch run -n 4 ./program`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	return root
}
