// Package search is all that the graph examples do besides their algorithms:
// flags, ranks, and gathering and checking the result.
package search
