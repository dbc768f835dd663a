# make -C mpi install MPICC=mpicc PREFIX=DIR
#
# One install serves the MPI library that MPICC belongs to. Everything is built straight into PREFIX, so the
# checkout stays clean, and may be removed afterwards.

MPICC ?= mpicc
PREFIX ?= /usr/local
GO ?= go
# The tests add -Werror. Here it would let a new compiler's warning stop an install.
CFLAGS ?= -O2 -g

# The wrappers then use the compiler that cgo does, rather than the one that built MPI, which may not be here.
export OMPI_CC ?= $(CC)
export MPICH_CC ?= $(CC)

# With -C, a relative path is meant from where make was typed. Some shells leave the ~ in PREFIX=~/x to us.
from_caller = case "$(1)" in /*) echo "$(1)";; "~/"*) p="$(1)"; echo "$$HOME/$${p\#*/}";; *) echo "$(or $(PWD),.)/$(1)";; esac
prefix := $(DESTDIR)$(shell $(call from_caller,$(PREFIX)))
mpicc := $(if $(findstring /,$(firstword $(MPICC))),$(shell $(call from_caller,$(MPICC))),$(MPICC))

.PHONY: install install-lib command engine shim
install: install-lib command
install-lib: shim engine

command:
	$(GO) build -o "$(prefix)/bin/fairmatch" ../cmd/fairmatch

# Go would preempt its goroutines with SIGURG, which is the program's to use.
engine:
	CGO_ENABLED=1 $(GO) build -buildmode=c-shared -ldflags=-X=runtime.godebugDefault=asyncpreemptoff=1 \
		-o "$(prefix)/lib/libfairmatch-engine.so" ./internal/builtin
	rm -f "$(prefix)/lib/libfairmatch-engine.h"

# It names nothing in the MPI library, so --as-needed leaves that out, and a shell that inherits LD_PRELOAD loads no
# MPI. With -fexceptions, its locks are released if an error handler throws.
shim:
	@command -v $(firstword $(mpicc)) >/dev/null || { echo "no $(MPICC): set MPICC to your MPI's C compiler" >&2; exit 1; }
	mkdir -p "$(prefix)/lib"
	$(mpicc) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(CFLAGS) -flto -fexceptions -fPIC -shared \
		-ftls-model=initial-exec -Wl,--as-needed,-soname,libfairmatch.so,--version-script=shim/exports.map \
		-o "$(prefix)/lib/libfairmatch.so" shim/*.c signal_stack_linux.c $(LDFLAGS) -ldl -lm -pthread
