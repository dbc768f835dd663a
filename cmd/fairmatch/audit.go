package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fairmatch/fairmatch/internal/audit"
	"github.com/fairmatch/fairmatch/internal/htmlreport"
)

func init() { commands = append(commands, newAudit) }

func newAudit() *cobra.Command {
	var asJSON bool
	var html string
	var limit audit.Limit
	cmd := &cobra.Command{
		Use:   "audit TRACE",
		Short: "Find who starved in a trace, and any illegal answer",
		Long: `Audit follows the answers that a trace records and judges them, so it works on
any library's trace. It names the sources that starved and the line on which the
worst wait began, and explains each answer that breaks MPI's matching rules.

A source is starved on a communicator if one of its messages was passed over more
often than --max-bypass, whether or not it was received in the end. A message
that waited because nothing asked for it is listed apart.

It exits with 1 if an answer is illegal, and with 2 if the trace cannot be read.
Starvation is legal in MPI, so it exits with 1 for that only under --max-bypass.
Under that flag an input with no operations is an error.

` + traceHelp,
		Example: `  fairmatch audit testdata/traces/openmpi-two-tags.jsonl
  fairmatch audit rank0.jsonl.gz --json | jq .starved
  fairmatch audit rank0.jsonl --html report.html
  fairmatch audit rank0.jsonl --max-bypass 100
  head -n 100000 rank0.jsonl | fairmatch audit -`,
		Args:              oneTrace,
		ValidArgsFunction: completeOneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if limit.Fixed = cmd.Flags().Changed("max-bypass"); limit.MaxBypass < 0 {
				return fmt.Errorf("bad --max-bypass %d: want a whole number, 0 or more", limit.MaxBypass)
			}
			if cmd.Flags().Changed("html") {
				if err := checkPagePath(html, args[0]); err != nil {
					return err
				}
			}
			in := traceInput{cmd: cmd, arg: args[0]}
			report, err := audit.TraceUnder(limit, in.entries)
			if err != nil {
				return err
			}
			if limit.Fixed && report.Operations == 0 {
				return fmt.Errorf("%s has no operations, so nothing shows that --max-bypass holds", traceName(args[0]))
			}
			in.warnIfEmpty(report.Operations)
			report.CutOff = in.cutOff
			faults := report.Illegal
			command := "fairmatch audit " + shellWord(args[0])
			if limit.Fixed {
				faults += len(report.Starved)
				command += fmt.Sprint(" --max-bypass ", limit.MaxBypass)
			}
			if html != "" {
				command += " --html " + shellWord(html)
				draw := func(w io.Writer) error { return htmlreport.WriteAudit(w, report, traceName(args[0]), command) }
				if err := writePage(html, draw); err != nil {
					return err
				}
			}
			return printVerdict(cmd, args[0], report, asJSON, faults)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.Flags().StringVar(&html, "html", "", "also write a report with charts to `file`")
	cmd.Flags().IntVar(&limit.MaxBypass, "max-bypass", 0,
		"fail if a message was passed over more than `n` times (default: only report, at 10 per sender on its communicator)")
	completeFlags(cmd, map[string]cobra.CompletionFunc{"html": completeFile})
	return cmd
}
