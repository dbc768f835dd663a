package main

import (
	"io"
	"os"

	"golang.org/x/term"
)

func isCapableTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func wantsColor(w io.Writer) bool { return isCapableTerminal(w) && os.Getenv("NO_COLOR") == "" }
