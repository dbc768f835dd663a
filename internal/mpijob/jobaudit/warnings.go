package jobaudit

import (
	"fmt"
	"time"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/text/prose"
)

// startSlack allows for a slow launch, and for hosts whose clocks differ.
const startSlack = 30 * time.Second

func (t *tally) warn(format string, args ...any) {
	t.report.Warnings = append(t.report.Warnings, fmt.Sprintf(format, args...))
}

// warnOf warns if there are any such ranks. The format has one verb, for them.
func (t *tally) warnOf(ranks []int, format string) {
	if len(ranks) > 0 {
		t.warn(format, rankList(ranks))
	}
}

func (t *tally) findMissing() {
	r, files := &t.report, t.files
	for rank := range r.Size {
		if len(files) > 0 && files[0].Rank == rank {
			files = files[1:]
		} else {
			r.Missing = append(r.Missing, rank)
		}
	}
	t.warnOf(r.Missing, "the figures of %s are missing, so what was sent there is not judged; "+
		"if the hosts do not share the folder, copy their files into one")
}

func (t *tally) warnOfFiles() {
	in := func(state rankfile.State) []int {
		return t.ranks(func(f rankfile.File) bool { return f.State == state })
	}
	t.warnOf(in(rankfile.Running), "%s had not finished, so the job hung, was killed or still runs; the figures are the last that were saved")
	t.warnOf(in(rankfile.Aborted), "%s called MPI_Abort")
	t.warnOf(in(rankfile.Exited), "%s exited without MPI_Finalize")

	// This is no error, because the clocks may be to blame.
	t.warnOf(t.ranks(func(f rankfile.File) bool { return t.latest.Sub(f.Started)-duration(f.Seconds) > startSlack }),
		"%s last wrote well before another rank started: the files are from different runs, or the hosts' clocks differ")

	omitted := 0
	for _, f := range t.files {
		omitted += f.OmittedComms
	}
	if omitted > 0 {
		t.warn("of the freed communicators the files keep only the least fair, and for %s more only the messages received", prose.Int(omitted))
	}
}
