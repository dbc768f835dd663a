package jobenv

import (
	"net/url"
	"slices"
	"strings"
)

// outer holds a [Record]. It is private to fairmatch run and launch, and no promise to users.
const outer = "FAIRMATCH_OUTER"

// marks are variables that other launchers set anew for each of their jobs.
var marks = []string{
	"PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_PORT", "PMIX_NAMESPACE",
	"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_ID", "TORCHELASTIC_RUN_ID",
}

// Record returns the NAME=value that completes environ, the environment of a rank
// of fairmatch run. Rank and Size override any launcher's, but must not do so for
// a job that this rank starts in turn, which inherits them.
func Record(environ []string) string {
	record := url.Values{}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); name == Rank || name == Size || slices.Contains(marks, name) {
			record.Set(name, value)
		}
	}
	return outer + "=" + record.Encode()
}

// nested reports whether Rank and Size are still as fairmatch run set them, and
// another launcher has come since.
func nested(getenv func(string) string) bool {
	record, _ := url.ParseQuery(getenv(outer))
	changed := func(name string) bool { return getenv(name) != "" && getenv(name) != record.Get(name) }
	return record.Has(Rank) && !changed(Rank) && !changed(Size) && slices.ContainsFunc(marks, changed)
}

func without(getenv func(string) string, names ...string) func(string) string {
	return func(name string) string {
		if slices.Contains(names, name) {
			return ""
		}
		return getenv(name)
	}
}
