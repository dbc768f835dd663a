// Package jobenv reads a process's place in its job from the environment,
// whichever launcher wrote it.
package jobenv

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The names of Fairmatch's own variables. docs/cluster.md describes them.
const (
	Rank        = "FAIRMATCH_RANK"
	Size        = "FAIRMATCH_SIZE"
	Addr        = "FAIRMATCH_ADDR"
	Secret      = "FAIRMATCH_SECRET"
	Listen      = "FAIRMATCH_LISTEN"
	NATS        = "FAIRMATCH_NATS"
	Job         = "FAIRMATCH_JOB"
	JoinTimeout = "FAIRMATCH_JOIN_TIMEOUT"
	Transport   = "FAIRMATCH_TRANSPORT"

	// Hosted holds the address of a bootstrap server that the launcher keeps, so
	// that rank 0 need not. It counts only while it equals Addr, so a job that a
	// rank starts in turn is not misled by inheriting it. Users never set it, but
	// the launcher and the program may be of different releases.
	Hosted = "FAIRMATCH_HOSTED"
)

// TCP is the value of Transport that keeps ranks on one host from using shared memory.
const TCP = "tcp"

// MaxSize bounds a job, so that a mistyped size is an error rather than an
// attempt to allocate it.
const MaxSize = 1 << 20

// A Launcher is what started the process.
type Launcher int

// The launchers that Read tells apart.
const (
	None      Launcher = iota
	Variables          // fairmatch run, torchrun, or anything else that gives only a rank and a size
	OpenMPI            // mpirun
	Hydra              // MPICH's usual mpiexec
	Gforker            // mpiexec.gforker
	PMI                // srun --mpi=pmi2, or any other launcher that serves PMI-1
)

// ServesPMI reports whether the launcher answers on PMI_FD.
func (l Launcher) ServesPMI() bool { return l == Hydra || l == Gforker || l == PMI }

// Env is what the environment says. A variable that is empty counts as unset.
type Env struct {
	Launcher   Launcher
	Rank, Size int
	PMIFD      int // under PMI

	Addr, Secret, Listen, NATS, Job string
	Hosted                          bool
	JoinTimeout                     time.Duration
	Transport                       string // TCP, or empty
}

// Read reads the environment through getenv. Inherited reports whether a
// descriptor is a socket that the process was started with.
func Read(getenv func(string) string, inherited func(fd int) bool) (Env, error) {
	env := Env{Size: 1, Addr: getenv(Addr), Secret: getenv(Secret), Listen: getenv(Listen), NATS: getenv(NATS), Job: getenv(Job)}
	env.Hosted = env.Addr != "" && getenv(Hosted) == env.Addr

	var err error
	if text := getenv(JoinTimeout); text != "" {
		if env.JoinTimeout, err = time.ParseDuration(text); err != nil || env.JoinTimeout <= 0 {
			return Env{}, fmt.Errorf("%s is %q: want a positive duration, such as 90s or 5m", JoinTimeout, text)
		}
	}
	if env.Transport = strings.ToLower(getenv(Transport)); env.Transport != "" && env.Transport != TCP {
		return Env{}, fmt.Errorf("%s is %q: want %s, or leave it unset for shared memory within each host", Transport, getenv(Transport), TCP)
	}
	if nested(getenv) {
		getenv = without(getenv, Rank, Size)
		if env.Hosted {
			env.Addr, env.Hosted = "", false
		}
	}
	if err := env.findPlace(getenv, inherited); err != nil {
		return Env{}, err
	}
	return env, nil
}

func place(getenv func(string) string, rankName, sizeName string) (rank, size int, err error) {
	for _, name := range []string{rankName, sizeName} {
		if getenv(name) == "" {
			return 0, 0, fmt.Errorf("%s is not set: a rank needs both %s and %s", name, rankName, sizeName)
		}
	}
	if size, err = number(getenv, sizeName, 1, MaxSize); err != nil {
		return 0, 0, err
	}
	rank, err = number(getenv, rankName, 0, size-1)
	return rank, size, err
}

func number(getenv func(string) string, name string, least, most int) (int, error) {
	n, err := strconv.Atoi(getenv(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %q: want a number from %d to %d", name, getenv(name), least, most)
	}
	return n, nil
}
