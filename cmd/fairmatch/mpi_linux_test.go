package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// elfFile has just enough of the format to have a soname and one symbol.
func elfFile(t *testing.T, soname, symbol string, section elf.SectionIndex) string {
	var file bytes.Buffer
	write := func(data any) { require.NoError(t, binary.Write(&file, binary.LittleEndian, data)) }
	const headerSize, sectionSize, sections = 64, 64, 4
	write(elf.Header64{
		Ident:   [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Version: uint32(elf.EV_CURRENT), Shoff: headerSize, Shentsize: sectionSize, Shnum: sections,
	})
	contents := []any{
		[]byte{},
		[]byte("\x00" + soname + "\x00" + symbol + "\x00"),
		elf.Dyn64{Tag: int64(elf.DT_SONAME), Val: 1},
		[]elf.Sym64{{}, {Name: uint32(len(soname) + 2), Shndx: uint16(section)}},
	}
	at := uint64(headerSize + sections*sectionSize)
	for i, kind := range []elf.SectionType{elf.SHT_NULL, elf.SHT_STRTAB, elf.SHT_DYNAMIC, elf.SHT_SYMTAB} {
		size := uint64(binary.Size(contents[i]))
		write(elf.Section64{Type: uint32(kind), Off: at, Size: size, Link: 1})
		at += size
	}
	for _, content := range contents {
		write(content)
	}
	return file.String()
}

// inMPIFolder moves to a folder of programs and libraries, with no settings in the
// environment. Most of the programs cannot start, so the command returns, and leaves
// the environment that they would have had.
func inMPIFolder(t *testing.T) (folder string) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Chdir(folder)
	for _, name := range []string{"FAIRMATCH_POLICY", "FAIRMATCH_OUT", "FAIRMATCH_TRACE", "LD_PRELOAD", "LD_LIBRARY_PATH"} {
		t.Setenv(name, "")
	}
	shim, other := elfFile(t, libraryName, "", 0), elfFile(t, "libother.so", "", 0)
	files := map[string]string{
		"app": "#!/no/such/interpreter\nexit 1", "bare-script": `printf '[%s]' "$0" "$@"`, "script": "#!/bin/sh\n" + `printf '[%s]' "$0" "$@"`,
		"static": elfFile(t, "", "PMPI_Init", 1), "dynamic": elfFile(t, "", "PMPI_Init", elf.SHN_UNDEF), "serial": elfFile(t, "", "main", 1),
		"mine.so": other, "text.so": "text", "alone/" + libraryName: shim,
	}
	for _, lib := range []string{"lib/", "my lib/", "a:b/"} {
		files[lib+libraryName], files[lib+engineName] = shim, other
	}
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o777))
	}
	require.NoError(t, os.Symlink("lib/"+libraryName, "link.so"))
	return folder
}

// runMPI runs a line of variables and arguments, in which _ is a space. It returns the error, with @ for the folder.
func runMPI(t *testing.T, line string) (folder, stderr string) {
	folder = inMPIFolder(t)
	args := []string{"mpi", "--library", "link.so"}
	for _, word := range strings.Fields(line) {
		if name, value, ok := strings.Cut(word, "="); ok && name[0] != '-' {
			t.Setenv(name, value)
		} else {
			args = append(args, strings.ReplaceAll(word, "_", " "))
		}
	}
	status, stdout, stderr := fairmatch(t, "", args...)
	assert.Equal(t, 2, status)
	assert.Empty(t, stdout)
	assert.Empty(t, openFilesIn(t, folder))
	return folder, strings.ReplaceAll(stderr, folder, "@")
}

func openFilesIn(t *testing.T, folder string) (paths []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, link := range links {
		if path, _ := os.Readlink(link); strings.HasPrefix(path, folder) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestMPIPassesItsSettingsInTheEnvironment(t *testing.T) {
	const inherited = "FAIRMATCH_POLICY=weighted FAIRMATCH_OUT=old FAIRMATCH_TRACE=1 "
	for line, want := range map[string]string{
		"./app":                                  "round-robin,,0,@/lib/libfairmatch.so,",
		"app --policy=its-own":                   "round-robin,,0,@/lib/libfairmatch.so,",
		"FAIRMATCH_TRACE=0 ./app":                "round-robin,,0,@/lib/libfairmatch.so,",
		"FAIRMATCH_TRACE=x --trace --out=a app":  "round-robin,@/a,1,@/lib/libfairmatch.so,",
		inherited + "./app":                      "weighted,@/old,1,@/lib/libfairmatch.so,",
		inherited + "--policy=round-robin ./app": "round-robin,@/old,1,@/lib/libfairmatch.so,",

		inherited + "--policy=Native --out=new --trace=false ./app":                 "native,@/new,0,@/lib/libfairmatch.so,",
		"--policy=mine.so --library=alone/libfairmatch.so ./app":                    "@/mine.so,,0,@/alone/libfairmatch.so,",
		"LD_PRELOAD=tool.so ./app":                                                  "round-robin,,0,tool.so:@/lib/libfairmatch.so,",
		"LD_LIBRARY_PATH=/opt LD_PRELOAD=t.so --library=my_lib/libfairmatch.so app": "round-robin,,0,t.so:libfairmatch.so,/opt:@/my lib",
	} {
		t.Run("", func(t *testing.T) {
			folder, stderr := runMPI(t, line)
			assert.Equal(t, "fairmatch: cannot run ./app: no such file or directory\n", stderr, line)
			got := os.ExpandEnv("$FAIRMATCH_POLICY,$FAIRMATCH_OUT,$FAIRMATCH_TRACE,$LD_PRELOAD,$LD_LIBRARY_PATH")
			assert.Equal(t, want, strings.ReplaceAll(got, folder, "@"), line)
		})
	}
}

func TestMPIRefusesWhatCannotWork(t *testing.T) {
	const unusable, build = "cannot use libfairmatch.so: ", "; " + howToBuild
	for line, want := range map[string]string{
		"":                        "mpi needs a program, as in: mpirun -n 4 fairmatch mpi ./app",
		"--policy= app":           "--policy is empty: give it a value, or leave it out",
		"--out= app":              "--out is empty: give it a value, or leave it out",
		"--library= app":          "--library is empty: give it a value, or leave it out",
		"FAIRMATCH_TRACE=yes app": `bad FAIRMATCH_TRACE "yes": want 1 or 0`,
		"--trace app":             "a trace needs a folder: add --out FOLDER, or set FAIRMATCH_OUT",
		"no-such-app":             `exec: "no-such-app": executable file not found in $PATH`,
		"./static":                "./static has MPI linked in statically, so nothing can be put under it: link it with the shared MPI library",
		"PATH=. static":           "static has MPI linked in statically, so nothing can be put under it: link it with the shared MPI library",
		"--policy=no.so dynamic":  "cannot load the policy: stat @/no.so: no such file or directory",
		"--policy=text.so serial": "cannot load the policy: @/text.so is not a shared library",

		"--library=no.so app":                  unusable + "stat @/no.so: no such file or directory" + build,
		"--library=alone/libfairmatch.so app":  unusable + "stat @/alone/libfairmatch-engine.so: no such file or directory" + build,
		"--library=lib/" + engineName + " app": unusable + "@/lib/libfairmatch-engine.so is some other library" + build,
		"--library=a:b/libfairmatch.so app":    "the dynamic linker cannot load @/a:b/libfairmatch.so, since the path has a colon: install it elsewhere",
	} {
		t.Run("", func(t *testing.T) {
			_, stderr := runMPI(t, line)
			assert.Equal(t, "fairmatch: "+want+"\n", stderr, line)
		})
	}
}

func TestMPIRefusesRelativePathsOnceItsDirectoryHasGone(t *testing.T) {
	folder := inMPIFolder(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.Remove(os.Getenv("PWD")))
	for _, relative := range []string{"--library=link.so", "--policy=mine.so", "--out=run"} {
		status, _, stderr := fairmatch(t, "", "mpi", "--library", folder+"/link.so", relative, folder+"/app")
		assert.Equal(t, 2, status)
		assert.Contains(t, stderr, ": getwd: no such file or directory", relative)
	}
	assert.ErrorIs(t, checkWrapsMPI("link.so"), os.ErrNotExist)
}

func TestMPIsHelpGivesTheDefaults(t *testing.T) {
	_, help, _ := fairmatch(t, "", "mpi", "--help")
	assert.Contains(t, help, `has your own (default "round-robin")`+"\n")
	assert.Contains(t, help, "full trace there too\n")
}

func TestMPILooksForTheLibraryBesideItsOwnFolder(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	inMPIFolder(t)
	_, _, stderr := fairmatch(t, "", "mpi", "./app")
	assert.Contains(t, stderr, "stat "+filepath.Dir(filepath.Dir(self))+"/lib/libfairmatch.so: ")
}

func TestMPIBecomesTheProgram(t *testing.T) {
	if flag.NArg() > 0 { // the child
		_, _, stderr := fairmatch(t, "", flag.Args()...)
		t.Fatal(stderr)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	inMPIFolder(t)
	for _, script := range []string{"./script", "./bare-script"} {
		out, err := exec.Command(self, "-test.run=^"+t.Name()+"$", "mpi", "--library=link.so", script, "--help", "", "two words").Output()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, "["+script+"][--help][][two words]", string(out))
	}
}

func TestAuditLeavesNoFileOfAnMPIJobOpen(t *testing.T) {
	folder, err := filepath.Abs("../../internal/mpijob/jobaudit/testdata/version-1/traced")
	require.NoError(t, err)
	for _, name := range []string{"", "rank-0.json", "rank-0.trace.jsonl"} {
		auditAsJSON(t, 0, "", filepath.Join(folder, name))
		assert.Empty(t, openFilesIn(t, folder))
	}
}
