// Builtin is libfairmatch-engine.so: the engine with only the built-in policies.
package main

import _ "github.com/fairmatch/fairmatch/mpi" // exports what libfairmatch.so calls

func main() {}
