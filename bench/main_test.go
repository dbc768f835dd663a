package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBadFlagsAreRefusedBeforeAnythingIsTimed(t *testing.T) {
	dir := t.TempDir()
	for want, spoil := range map[string]func(*settings){
		"bad -only":                 func(s *settings) { s.only = "(" },
		"bad -turns 0":              func(s *settings) { s.turns = 0 },
		`unexpected argument "tcp"`: func(s *settings) { s.extra = []string{"tcp"} },
		"bad -openmpi":              func(s *settings) { s.OpenMPI = dir },
		"bad -mpich":                func(s *settings) { s.MPICH = dir },
		"needs the case anysource":  func(s *settings) { s.only = "tcp" },
		"ends in .png or .svg":      func(s *settings) { s.chart = "speed.txt" },
		"bad -chart":                func(s *settings) { s.chart = filepath.Join(dir, "missing", "speed.png") },
	} {
		s := settings{turns: 1, only: "any", chart: filepath.Join(dir, "speed.png")}
		require.NoError(t, s.check())
		spoil(&s)
		require.ErrorContains(t, s.check(), want)
	}
}
