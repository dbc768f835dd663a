package lint

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/inspect"
	"github.com/fairmatch/fairmatch/internal/mpijob/jobaudit"
	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/report/simreport"
	"github.com/fairmatch/fairmatch/internal/trace/audit"
	"github.com/fairmatch/fairmatch/internal/trace/replay"
)

// commandAPI has a line for each subcommand, flag and named value of a flag, as
// the command's completion lists them.
func commandAPI(t *testing.T) (lines []string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "fairmatch.exe")
	goTool(t, "build", "-o", program, module+"/cmd/fairmatch")
	complete := func(line, typed string) []string {
		// With a job given, it does not offer those that happen to be running.
		line = strings.Replace(line, "fairmatch inspect", "fairmatch inspect JOB", 1)
		args := slices.Concat([]string{"__completeNoDesc"}, strings.Fields(line)[1:], []string{typed})
		out, err := exec.CommandContext(t.Context(), program, args...).Output()
		require.NoError(t, err)
		return slices.DeleteFunc(strings.Fields(string(out)), func(word string) bool { return word[0] == ':' })
	}
	commands := []string{"fairmatch"}
	for i := 0; i < len(commands); i++ {
		command := commands[i]
		below := complete(command, "")
		for _, flag := range complete(command, "-") {
			lines = append(lines, "command: "+command+" "+flag)
			for _, value := range complete(command+" "+flag, "") {
				if !slices.Contains(below, value) { // which follow a flag that takes no value
					lines = append(lines, "command: "+command+" "+flag+" "+value)
				}
			}
		}
		if command != "fairmatch help" {
			for _, word := range below {
				commands = append(commands, command+" "+word)
			}
		}
	}
	return lines
}

// outputAPI has a line for each field of the commands' JSON, and each column of
// their CSV.
func outputAPI(t *testing.T) (lines []string) {
	t.Helper()
	lines = slices.Concat(
		jsonFields("json: sim ", reflect.TypeFor[simreport.Report]()),
		jsonFields("json: audit ", reflect.TypeFor[audit.Report]()),
		jsonFields("json: audit FOLDER ", reflect.TypeFor[jobaudit.Report]()),
		jsonFields("json: mpi --out ", reflect.TypeFor[rankfile.File]()),
		jsonFields("json: inspect ", reflect.TypeFor[inspect.Report]()),
		jsonFields("json: replay ", reflect.TypeFor[replay.Report]()))

	var table strings.Builder
	require.NoError(t, simreport.Report{Runs: make([]simreport.Run, 1)}.WriteCSV(&table))
	header, _, _ := strings.Cut(table.String(), "\n")
	for i, column := range strings.Split(header, ",") {
		lines = append(lines, fmt.Sprintf("csv: sim column %02d %s", i+1, column))
	}
	return lines
}

// jsonFields gives the path of each value in the JSON of a type, as jq would
// write it, with its kind.
func jsonFields(path string, of reflect.Type) (lines []string) {
	if of == reflect.TypeFor[time.Time]() {
		return []string{path + " time"}
	}
	switch of.Kind() {
	case reflect.Pointer:
		return append(jsonFields(path, of.Elem()), path+" may be null")
	case reflect.Slice:
		return jsonFields(path+"[]", of.Elem())
	case reflect.Map:
		return jsonFields(path+".*", of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch inner := path + "." + cmp.Or(name, field.Name); {
			case field.Anonymous && name == "":
				lines = append(lines, jsonFields(path, field.Type)...)
			case name == "-" || !field.IsExported():
			case strings.Contains(options, "omit"):
				lines = append(lines, inner+" may be absent")
				lines = append(lines, slices.DeleteFunc(jsonFields(inner, field.Type), func(line string) bool {
					return line == inner+" may be null" // it is left out instead
				})...)
			default:
				lines = append(lines, jsonFields(inner, field.Type)...)
			}
		}
		return lines
	}
	return []string{path + " " + of.Kind().String()}
}
