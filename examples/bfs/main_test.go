package main

import (
	"testing"

	"github.com/fairmatch/fairmatch/examples/internal/search/searchtest"
)

func TestSearch(t *testing.T) {
	searchtest.Test(t, bfs, "10\t0\n20\t1\n30\t1\n40\t2\n50\t2\n60\t1\n70\tinf\n")
}
