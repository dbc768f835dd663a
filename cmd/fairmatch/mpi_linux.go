package main

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
)

const (
	libraryName = "libfairmatch.so"
	engineName  = "libfairmatch-engine.so"
	howToBuild  = `build it with "make -C mpi install MPICC=mpicc PREFIX=DIR", and run DIR/bin/fairmatch`
)

// execUnderLibrary replaces this process with the program. It returns only an error.
func execUnderLibrary(args []string, library string, s mpienv.Settings) error {
	program, err := findMPIProgram(args[0])
	if err != nil {
		return err
	}
	if mpienv.IsFile(s.Policy) {
		if s.Policy, err = sharedObject(s.Policy); err != nil {
			return fmt.Errorf("cannot load the policy: %w", err)
		}
	}
	if library, err = findLibrary(library, !mpienv.IsFile(s.Policy)); err != nil {
		return err
	}
	if _, err := s.Check(); err != nil {
		return err
	}
	trace := "0"
	if s.Trace {
		trace = "1"
	}
	if err := errors.Join(preload(library),
		os.Setenv(mpienv.Policy, s.Policy), os.Setenv(mpienv.Out, s.Out), os.Setenv(mpienv.Trace, trace)); err != nil {
		return err
	}
	err = syscall.Exec(program, args, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, as execvp would run it
		err = syscall.Exec("/bin/sh", slices.Concat([]string{"sh", program}, args[1:]), os.Environ())
	}
	return fmt.Errorf("cannot run %s: %w", program, err)
}

// findMPIProgram also looks in the current directory, as mpirun and mpiexec do.
func findMPIProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		if here, notHere := exec.LookPath("./" + name); notHere == nil {
			path, err = here, nil
		}
	}
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", err
	}
	file, err := elf.Open(path)
	if err != nil {
		return path, nil // a script
	}
	defer file.Close()
	symbols, _ := file.Symbols() // a stripped program has none
	if slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "PMPI_Init" && s.Section != elf.SHN_UNDEF }) {
		return "", fmt.Errorf("%s has MPI linked in statically, so nothing can be put under it: link it with the shared MPI library", path)
	}
	return path, nil
}

func findLibrary(given string, withEngine bool) (path string, err error) {
	if given == "" {
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		given = filepath.Join(filepath.Dir(self), "..", "lib", libraryName)
	}
	if path, err = sharedObject(given); err == nil && withEngine {
		_, err = sharedObject(filepath.Join(filepath.Dir(path), engineName))
	}
	if err == nil {
		err = checkWrapsMPI(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s: %w; %s", libraryName, err, howToBuild)
	}
	return path, nil
}

// sharedObject returns the real path of one. The dynamic linker would only warn
// of a bad one in LD_PRELOAD, and run the program without it.
func sharedObject(path string) (_ string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	file, err := elf.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s is not a shared library", path)
	}
	defer file.Close()
	return filepath.EvalSymlinks(path)
}

func checkWrapsMPI(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if names, _ := file.DynString(elf.DT_SONAME); !slices.Contains(names, libraryName) {
		return fmt.Errorf("%s is some other library", path)
	}
	return nil
}

// preload puts the library last, so that a profiling tool that is there already
// still sees the program's calls, and reaches us by their PMPI_ names.
func preload(library string) error {
	if strings.Contains(library, ":") {
		return fmt.Errorf("the dynamic linker cannot load %s, since the path has a colon: install it elsewhere", library)
	}
	if strings.Contains(library, " ") { // which divides LD_PRELOAD, but not LD_LIBRARY_PATH
		if err := appendToList("LD_LIBRARY_PATH", filepath.Dir(library)); err != nil {
			return err
		}
		library = filepath.Base(library)
	}
	return appendToList("LD_PRELOAD", library)
}

func appendToList(variable, item string) error {
	if list := os.Getenv(variable); list != "" {
		item = list + ":" + item
	}
	return os.Setenv(variable, item)
}
