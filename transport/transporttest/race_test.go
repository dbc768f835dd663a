//go:build race

package transporttest_test

func init() { underRace = true }
