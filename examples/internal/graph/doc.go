// Package graph generates and reads the graphs that the examples search.
package graph
