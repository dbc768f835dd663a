//go:build !amd64 || race

package coll

import "github.com/fairmatch/fairmatch/pml"

func sumLines[T pml.Element](_, _ []T) int { return 0 }
