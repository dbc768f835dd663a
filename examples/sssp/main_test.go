package main

import (
	"testing"

	"github.com/fairmatch/fairmatch/examples/internal/search/searchtest"
)

func TestSearch(t *testing.T) {
	searchtest.Test(t, sssp, "10\t0\n20\t7\n30\t9.5\n40\t20.5\n50\t20.5\n60\t11.5\n70\tinf\n")
}
