package jobaudit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/tracefile"
)

// auditTraces looks for illegal answers. Fairness is judged by the files alone,
// which have the world's ranks and the times.
func (t *tally) auditTraces(folder string) {
	r := &t.report
	var absent, stale []int
	var partial []string
	for i, f := range t.files {
		file, err := openTrace(filepath.Join(folder, rankfile.TraceName(f.Rank)))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if f.Traced {
				absent = append(absent, f.Rank)
			}
			continue
		case err != nil:
		case !f.Traced:
			stale = append(stale, f.Rank)
		default:
			var found audit.Report
			found, err = auditUpToError(file)
			r.Receivers[i].Traced = err == nil || found.Operations > 0
			r.Illegal += found.Illegal
			for _, finding := range found.Findings[:min(len(found.Findings), audit.MaxListed-len(r.Findings))] {
				r.Findings = append(r.Findings, Finding{f.Rank, finding})
			}
		}
		_ = file.Close() // it was only read, or is nil
		if err != nil {
			partial = append(partial, printable(err.Error()))
		}
	}
	t.warnOf(absent, "%s kept a trace, but it is not in the folder")
	t.warnOf(stale, "%s kept no trace in this run, so the one in the folder is left out")
	if len(partial) > 0 {
		t.warn("a trace is judged only as far as it can be read: %s", some(partial, "; "))
	}
}

func openTrace(path string) (*os.File, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Open(path + ".gz")
	}
	return file, err
}

// auditUpToError judges the start of a trace that is cut off, damaged, or longer
// than the limit.
func auditUpToError(file *os.File) (report audit.Report, stopped error) {
	report, _ = audit.Trace(func(yield func(tracefile.Entry, error) bool) { // which is given no error
		for e, err := range tracefile.Read(filepath.Base(file.Name()), file) {
			if stopped = err; err != nil || !yield(e, nil) {
				return
			}
		}
	})
	return report, stopped
}
