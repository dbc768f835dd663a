//go:build race

package tcp_test

func init() { underRace = true }
