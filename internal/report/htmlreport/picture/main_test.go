package main

import (
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/cli/simcmd"
	"github.com/fairmatch/fairmatch/internal/policyname"
)

func readPicture(t *testing.T, path string) image.Image {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	require.NoError(t, err)
	return picture
}

func TestTheREADMEsPictureIsTodays(t *testing.T) {
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(t.TempDir(), name))
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	results, picture := create("results.json"), create("picture.png")
	sim := simcmd.New(policyname.NewCatalog())
	sim.SetArgs([]string{"--json"})
	sim.SetOut(results)
	require.NoError(t, sim.ExecuteContext(t.Context()))
	_, err := results.Seek(0, 0)
	require.NoError(t, err)

	stdin, stdout := os.Stdin, os.Stdout
	os.Stdin, os.Stdout = results, picture
	main()
	os.Stdin, os.Stdout = stdin, stdout

	want, got := readPicture(t, "../../../../docs/img/incast.png"), readPicture(t, picture.Name())
	require.Equal(t, want.Bounds(), got.Bounds())
	differing := 0
	for y := range want.Bounds().Dy() {
		for x := range want.Bounds().Dx() {
			if want.At(x, y) != got.At(x, y) {
				differing++
			}
		}
	}
	assert.Less(t, differing, 500, "processors may round a few pixels apart; if more differ, draw it again as main.go says")
}

func TestAFailureEndsTheCommand(t *testing.T) {
	if os.Getenv("PICTURE_TEST_MAIN") != "" {
		require.NoError(t, os.Stdout.Close())
		main()
		return
	}
	for input, want := range map[string]string{"": "read the simulator's JSON: EOF", "{}": "file already closed"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stdin = append(os.Environ(), "PICTURE_TEST_MAIN=1"), strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		assert.EqualError(t, err, "exit status 1")
		assert.Contains(t, string(out), want)
	}
}
