//go:build race

package policytest_test

import "github.com/fairmatch/fairmatch/policies/policytest"

// More seeds show the race detector nothing new, and it makes each ten times slower.
func init() { *seeds, policytest.Racing = 1, true }
