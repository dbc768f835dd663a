// Package lint has only tests. They hold the repository to its own rules: the
// layers, what an importer links, the record of the API, and the docs' code and
// links.
package lint
