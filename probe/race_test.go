//go:build race

package probe_test

func init() { underRace = true }
