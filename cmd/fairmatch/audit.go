package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/fairmatch/fairmatch/internal/audit"
	"github.com/fairmatch/fairmatch/internal/htmlreport"
)

func init() { commands = append(commands, newAudit) }

func newAudit() *cobra.Command {
	var asJSON bool
	var html string
	cmd := &cobra.Command{
		Use:   "audit TRACE",
		Short: "Find who starved in a trace, and any illegal answer",
		Long: `Audit follows the answers that a trace records and judges them, so it works on
any library's trace. It names the sources that starved and the line on which the
worst wait began, and explains each answer that breaks MPI's matching rules.

It exits with 1 if an answer is illegal, and with 2 if the trace cannot be read.
Starvation is legal in MPI, so by itself it exits with 0.

` + traceHelp,
		Example: `  fairmatch audit testdata/traces/openmpi-two-tags.jsonl
  fairmatch audit rank0.jsonl.gz --json | jq .starved
  fairmatch audit rank0.jsonl --html report.html
  head -n 100000 rank0.jsonl | fairmatch audit -`,
		Args:              oneTrace,
		ValidArgsFunction: completeOneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("html") {
				if err := checkPagePath(html, args[0]); err != nil {
					return err
				}
			}
			report, err := audit.Trace(readTrace(cmd, args[0]))
			if err != nil {
				return err
			}
			if html != "" {
				command := "fairmatch audit " + shellWord(args[0]) + " --html " + shellWord(html)
				draw := func(w io.Writer) error { return htmlreport.WriteAudit(w, report, traceName(args[0]), command) }
				if err := writePage(html, draw); err != nil {
					return err
				}
			}
			return printVerdict(cmd, args[0], report, asJSON, report.Illegal)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.Flags().StringVar(&html, "html", "", "also write a report with charts to `file`")
	completeFlags(cmd, map[string]cobra.CompletionFunc{"html": completeFile})
	return cmd
}
