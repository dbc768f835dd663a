// Package jobaudit judges an MPI job by the files that "fairmatch mpi --out"
// leaves: which rank starved which sender, and what to try next.
//
// A job that was killed is the one most in need of an audit. So whatever can be
// read is judged, and what cannot becomes a warning in the report.
package jobaudit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/text/prose"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
)

// Is reports whether path is for [Audit]: a folder, or one rank's file.
func Is(path string) bool { return isFolder(path) || rankfile.Is(path) }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Audit judges the job in a folder, or one rank of it by that rank's file.
func Audit(path string, limit audit.Limit) (Report, error) {
	if isFolder(path) {
		return auditFolder(path, limit)
	}
	f, err := rankfile.Read(path)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", path, err)
	}
	t := newTally(f, limit)
	t.add(f)
	if f.Size > 1 {
		t.warn("this is only what rank %d of %d received: audit the folder to judge the whole job", f.Rank, f.Size)
	}
	t.auditTraces(filepath.Dir(path))
	return t.finish(), nil
}

func auditFolder(folder string, limit audit.Limit) (Report, error) {
	names, err := list(folder)
	if err != nil {
		return Report{}, err
	}
	var runs []*tally
	var unreadable []string
	for _, rank := range names.ranks {
		path := filepath.Join(folder, rankfile.Name(rank))
		f, err := rankfile.Read(path)
		if err == nil && f.Rank != rank {
			err = fmt.Errorf("the file says that it is rank %d's", f.Rank)
		}
		if errors.Is(err, rankfile.ErrLaterVersion) {
			return Report{}, fmt.Errorf("%s: %w", path, err)
		} else if err != nil {
			unreadable = append(unreadable, rankfile.Name(rank)+": "+printable(err.Error()))
			continue
		}
		i := slices.IndexFunc(runs, func(t *tally) bool { return t.report.Size == f.Size && t.report.Policy == f.Policy })
		if i < 0 {
			i, runs = len(runs), append(runs, newTally(f, limit))
		}
		runs[i].add(f)
	}
	if len(runs) == 0 {
		return Report{}, fmt.Errorf("%s: no rank's file can be read: %s", folder, some(unreadable, "; "))
	}

	t, err := latestRun(runs)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", folder, err)
	}
	if len(unreadable) > 0 {
		t.warn("cannot read %s", some(unreadable, "; "))
	}
	t.findMissing()
	if len(names.spawned) > 0 {
		t.report.Spawned = names.spawned
		t.warn("MPI_Comm_spawn started %s, not judged here: audit each subfolder by itself (%s)",
			prose.Count(len(names.spawned), "more job"), someNames(names.spawned))
	}
	t.auditTraces(folder)
	return t.finish(), nil
}

// A listing sorts out the names in a folder.
type listing struct {
	ranks   []int // sorted, and never empty
	spawned []string
}

func list(folder string) (l listing, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return l, err
	}
	var others []string
	for _, entry := range entries {
		name := entry.Name()
		if rank, ok := rankfile.RankOf(name); ok {
			l.ranks = append(l.ranks, rank)
		} else if !strings.HasPrefix(name, ".") { // as is a file that a rank was writing
			others = append(others, name)
		}
		if strings.HasPrefix(name, "spawned-") && isFolder(filepath.Join(folder, name)) {
			l.spawned = append(l.spawned, name)
		}
	}
	slices.Sort(l.ranks)
	const want = `want the folder of "fairmatch mpi --out", or one trace`
	switch {
	case len(l.ranks) > 0:
	case len(others) > 0:
		err = fmt.Errorf("%s: this is a directory with no rank-N.json in it (it has %s): %s", folder, someNames(others), want)
	default:
		err = fmt.Errorf("%s: this is a directory with no rank's file in it: %s. "+
			"If it is that folder, then no rank got through MPI_Init, or they wrote to another host's disk", folder, want)
	}
	return l, err
}

// latestRun allows for one kind of mixture: a smaller job has used the folder
// again, and left the files of the higher ranks.
func latestRun(runs []*tally) (*tally, error) {
	slices.SortStableFunc(runs, func(a, b *tally) int { return b.latest.Compare(a.latest) })
	var described []string
	for _, t := range runs {
		described = append(described, fmt.Sprintf("%s of %d under %s, started %s",
			rankList(t.ranks(func(rankfile.File) bool { return true })), t.report.Size, printable(t.report.Policy),
			t.latest.Format("2006-01-02 15:04:05 MST")))
	}
	latest := runs[0]
	if len(runs) > 1 {
		if len(latest.files) < latest.report.Size {
			return nil, fmt.Errorf("the files are from different runs (%s): give each run a folder of its own, or audit one file at a time",
				some(described, "; "))
		}
		latest.warn("files from a different, earlier run are left out: %s", some(described[1:], "; "))
	}
	return latest, nil
}
