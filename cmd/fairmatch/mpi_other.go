//go:build !linux

package main

import (
	"errors"

	"github.com/fairmatch/fairmatch/internal/mpijob/mpienv"
)

func execUnderLibrary([]string, string, mpienv.Settings) error {
	return errors.New("mpi works only on Linux")
}
