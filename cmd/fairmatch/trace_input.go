package main

import (
	"fmt"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/fairmatch/fairmatch/internal/prose"
	"github.com/fairmatch/fairmatch/internal/tracefile"
)

// traceHelp ends the help of each command that reads a trace.
var traceHelp = fmt.Sprintf(
	`TRACE is a file, or - for standard input, with one JSON object a line for each
operation of one receiving rank (see docs/traces.md). It may be gzipped. The
limits are %s MiB of text and %s lines.`, prose.Int(tracefile.MaxBytes>>20), prose.Int(tracefile.MaxLines))

// oneTrace checks the arguments of a command that reads a trace.
func oneTrace(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one trace, a file or - for standard input, but got %d\n\nUsage: %s",
			cmd.Name(), len(args), cmd.UseLine())
	}
	return nil
}

// traceName is what reports and errors call the trace that an argument names.
func traceName(arg string) string {
	if arg == "-" {
		return "standard input"
	}
	return arg
}

// readTrace yields the operations of the trace that an argument names.
func readTrace(cmd *cobra.Command, arg string) iter.Seq2[tracefile.Entry, error] {
	return func(yield func(tracefile.Entry, error) bool) {
		in := cmd.InOrStdin()
		if arg != "-" {
			file, err := os.Open(arg)
			if err != nil {
				yield(tracefile.Entry{}, err)
				return
			}
			defer file.Close()
			in = file
		}
		empty := true
		for e, err := range tracefile.Read(traceName(arg), in) {
			if empty = false; !yield(e, err) {
				return
			}
		}
		// A rank that only sends leaves an empty trace, but so does a broken pipe.
		if empty {
			fmt.Fprintf(cmd.ErrOrStderr(), "fairmatch: warning: %s has no operations\n", traceName(arg))
		}
	}
}
