// Package proctest gives tests processes of their own: for the other ranks of a job, or for the
// test itself, which may then be stopped, or left without file descriptors.
package proctest
