package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairmatch/fairmatch/cmd/fairmatch/internal/supervise"
	"github.com/fairmatch/fairmatch/internal/bootstrap/exchange"
	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
	"github.com/fairmatch/fairmatch/internal/cli"
	"github.com/fairmatch/fairmatch/internal/descriptors"
	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/inspect/agent"
)

// maxRunRanks keeps a slip of the finger from filling the process table.
const maxRunRanks = 4096

func init() { commands = append(commands, newRun) }

func newRun() *cobra.Command {
	var job supervise.Job
	var natsURL string
	var noLabels bool
	var stall time.Duration
	cmd := &cobra.Command{
		Use:   "run -n N [flags] PROGRAM [ARGS...]",
		Short: "Run a program as a job of N processes on this machine",
		Long: `Run starts N copies of a program that calls launch.Join, as the ranks of one
job. They share memory on Linux, and elsewhere talk over TCP on loopback, unless
--nats is given. Everything after PROGRAM is passed to it.

Each line of output is labelled with its rank, and rank 0 gets the standard
input. Signals are passed on; a second Ctrl-C kills. What the ranks leave
running is killed after --grace, unless it leaves its rank's process group.

When a rank fails, the others have --grace to finish before they are told to
stop, and as long again before they are killed. Run exits with the status of the
first rank to fail, which is 128 plus the signal if one ended it.

For a job on several machines, see docs/cluster.md.`,
		Example: `  go build ./examples/ring && fairmatch run -n 4 ./ring
  fairmatch run -n 4 --nats nats://127.0.0.1:4222 ./ring
  fairmatch run -n 4 --stall 10s ./ring
  fairmatch run -n 16 --no-labels fairmatch sim --live
  fairmatch run -n 2 sh -c 'echo $FAIRMATCH_RANK of $FAIRMATCH_SIZE'`,
		ValidArgsFunction: cli.CompleteFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			job.Command, job.Labels = args, !noLabels
			if err := checkRun(cmd, job, natsURL, stall); err != nil {
				return err
			}
			return runJob(cmd, job, natsURL, stall)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.IntVarP(&job.Size, "ranks", "n", 0, "start `N` processes")
	flags.StringVar(&natsURL, "nats", "", "talk through the NATS server at `URL` (default $"+jobenv.NATS+")")
	flags.DurationVar(&job.Grace, "grace", 5*time.Second, "the time that ranks get to finish after a failure or a signal, and their children after the job")
	flags.DurationVar(&stall, "stall", 0, "print the report of inspect when no message has moved for this long, and go on")
	flags.BoolVar(&job.KeepGoing, "keep-going", false, "let the other ranks run on for as long as they like after a failure")
	flags.BoolVar(&noLabels, "no-labels", false, "leave the ranks' output as it is")
	return cmd
}

func checkRun(cmd *cobra.Command, job supervise.Job, natsURL string, stall time.Duration) error {
	const usage = "as in: fairmatch run -n 4 ./program"
	switch {
	case len(job.Command) == 0:
		return errors.New("run needs a program, " + usage)
	case !cmd.Flags().Changed("ranks"):
		return errors.New("run needs -n before the program, " + usage)
	case job.Size < 1 || job.Size > maxRunRanks:
		return fmt.Errorf("bad -n %d: want 1 to %d", job.Size, maxRunRanks)
	case job.Grace < 0:
		return fmt.Errorf("bad --grace %v: want 0 or more", job.Grace)
	case stall < 0:
		return fmt.Errorf("bad --stall %v: want a time such as 10s, or 0 for no reports", stall)
	case cmd.Flags().Changed("nats") && natsURL == "":
		return errors.New(`bad --nats "": want a URL, such as nats://127.0.0.1:4222`)
	}
	program := job.Command[0]
	_, err := exec.LookPath(program)
	if errors.Is(err, exec.ErrNotFound) {
		if _, notHere := exec.LookPath("./" + program); notHere == nil {
			return fmt.Errorf("%w: write ./%s for the one in this directory", err, program)
		}
	}
	return err
}

func runJob(cmd *cobra.Command, job supervise.Job, natsURL string, stall time.Duration) error {
	jobSecret := secret.New()
	bootstrap, err := exchange.Listen("127.0.0.1:0", job.Size, jobSecret)
	if err != nil {
		return fmt.Errorf("open the meeting point: %w", err)
	}
	defer bootstrap.Close()

	signals := make(chan os.Signal, 16)
	supervise.Notify(signals)
	defer signal.Stop(signals)

	job.Signals, job.Linger = signals, job.Grace
	job.Exited, job.Departure = bootstrap.Exited, bootstrap.Departure
	job.Stdin, _ = cmd.InOrStdin().(*os.File)
	job.Stdout, job.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	job.Env = func(rank int) []string {
		env := append(os.Environ(),
			jobenv.Rank+"="+strconv.Itoa(rank),
			jobenv.Size+"="+strconv.Itoa(job.Size),
			jobenv.Addr+"="+bootstrap.Addr().String(),
			jobenv.Hosted+"="+bootstrap.Addr().String(),
			jobenv.Secret+"="+jobSecret)
		if natsURL != "" {
			env = append(env, jobenv.NATS+"="+natsURL)
		}
		return append(env, jobenv.Record(env))
	}
	if stall > 0 {
		job.Watch = func(ctx context.Context, say func(string)) {
			agent.WatchStalls(ctx, agent.JobID(bootstrap.Addr().String()), stall, func(r inspect.Report) {
				say(fmt.Sprintf("no message has moved for %v; the job goes on\n%s", stall, strings.TrimSpace(r.String())))
			})
		}
	}
	status, err := job.Run(cmd.Context())
	if status != 0 {
		return cli.ExitStatus(status)
	}
	if descriptors.Exhausted(err) {
		return fmt.Errorf("%w: run needs four file descriptors for each rank, so raise ulimit -n", err)
	}
	return err
}
