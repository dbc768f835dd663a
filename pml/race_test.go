//go:build race

package pml_test

func init() { underRace = true }
