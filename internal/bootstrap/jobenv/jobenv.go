// Package jobenv reads a process's place in its job from the environment,
// whichever launcher wrote it.
package jobenv

import (
	"errors"
	"fmt"
	"strconv"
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

	// Hosted holds the address of a bootstrap server that the launcher keeps, so
	// that rank 0 need not. It counts only while it equals Addr, so a job that a
	// rank starts in turn is not misled by inheriting it. Users never set it, but
	// the launcher and the program may be of different releases.
	Hosted = "FAIRMATCH_HOSTED"
)

// MaxSize bounds a job, so that a mistyped size is an error rather than an
// attempt to allocate it.
const MaxSize = 1 << 20

// A Launcher is what started the process.
type Launcher int

// The launchers that Read tells apart.
const (
	None      Launcher = iota
	Variables          // fairmatch run, or anything else that sets Rank and Size
	OpenMPI            // mpirun
	PMI                // mpiexec, or srun --mpi=pmi2
)

// Env is what the environment says. A variable that is empty counts as unset.
type Env struct {
	Launcher   Launcher
	Rank, Size int
	PMIFD      int // under PMI

	Addr, Secret, Listen, NATS, Job string
	Hosted                          bool
	JoinTimeout                     time.Duration
}

// Read reads the environment through getenv.
//
// Launchers nest: mpirun and fairmatch run are started inside Slurm's steps,
// and their ranks inherit Slurm's variables. So the launcher that can be
// innermost is asked first.
func Read(getenv func(string) string) (Env, error) {
	env := Env{Size: 1, Addr: getenv(Addr), Secret: getenv(Secret), Listen: getenv(Listen), NATS: getenv(NATS), Job: getenv(Job)}
	env.Hosted = env.Addr != "" && getenv(Hosted) == env.Addr

	var err error
	if text := getenv(JoinTimeout); text != "" {
		if env.JoinTimeout, err = time.ParseDuration(text); err != nil || env.JoinTimeout <= 0 {
			return Env{}, fmt.Errorf("%s is %q: want a positive duration, such as 90s or 5m", JoinTimeout, text)
		}
	}
	switch {
	case getenv(Rank) != "" || getenv(Size) != "":
		env.Launcher = Variables
		env.Rank, env.Size, err = place(getenv, Rank, Size)
	case getenv("OMPI_COMM_WORLD_RANK") != "":
		env.Launcher = OpenMPI
		env.Rank, env.Size, err = place(getenv, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")
	case getenv("PMI_FD") != "":
		env.Launcher = PMI
		if env.PMIFD, err = number(getenv, "PMI_FD", 0, 1<<30); err == nil {
			env.Rank, env.Size, err = place(getenv, "PMI_RANK", "PMI_SIZE")
		}
	default:
		err = checkAlone(getenv)
	}
	if err != nil {
		return Env{}, err
	}
	return env, nil
}

// checkAlone refuses a process that a launcher started as one of many but gave
// no way to find the others. Each would otherwise run as a job of one.
func checkAlone(getenv func(string) string) error {
	// Not SLURM_PROCID or SLURM_NTASKS: sbatch sets them for its one script.
	switch tasks := getenv("SLURM_STEP_NUM_TASKS"); {
	case tasks == "1":
	case tasks != "":
		return fmt.Errorf("srun started %s tasks, but gave them no PMI_FD: use srun --mpi=pmi2", tasks)
	case getenv("PMI_PORT") != "":
		return errors.New("the launcher gave PMI_PORT, but no PMI_FD: run mpiexec without -pmi-port")
	case getenv("PMIX_RANK") != "":
		return fmt.Errorf("the launcher speaks only PMIx, which Fairmatch does not: set %s and %s for each process", Rank, Size)
	}
	if size := getenv("PMI_SIZE"); size != "" && size != "1" {
		return fmt.Errorf("the launcher gave PMI_SIZE=%s, but no PMI_FD: set %s and %s for each process", size, Rank, Size)
	}
	return nil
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
