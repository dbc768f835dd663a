// Package graph generates and reads the graphs that the examples search.
//
// An edge list has lines of "from to" or "from to weight", and anything else is an
// error that names the line.
//
//   - Vertices are whole numbers below 2^64, with any gaps.
//   - Weights are not negative, and are on every edge or on none.
//   - Spaces, tabs, commas, semicolons or bars separate the fields.
//   - A comment starts with #, % or //, at the start of a line or after a blank.
//   - A header may name the columns from or source, to or target, and weight or cost.
//     They may then come in any order, and among others.
//   - The text is UTF-8, or UTF-16 with a byte order mark, and may be gzipped.
package graph
