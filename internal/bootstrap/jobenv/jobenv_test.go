package jobenv_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
)

const inheritedFD = 9

func read(variables string) (jobenv.Env, error) {
	env := map[string]string{}
	for word := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(word, "=")
		env[name] = value
	}
	return jobenv.Read(func(name string) string { return env[name] }, func(fd int) bool { return fd == inheritedFD })
}

func TestEachLauncherIsRecognised(t *testing.T) {
	const (
		one    = "FAIRMATCH_RANK=0 FAIRMATCH_SIZE=1 "
		sbatch = "SLURM_PROCID=0 SLURM_NTASKS=8 "
		srun   = "SLURM_PROCID=5 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8 "
		pmi    = "PMI_FD=9 PMI_RANK=5 PMI_SIZE=8 "
		closed = "PMI_FD=4 " // by a launcher further in
		mpirun = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_RANK=2 "
		torch  = "RANK=1 WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none "
	)
	for name, c := range map[string]struct {
		variables string
		want      jobenv.Env
	}{
		"alone":                              {"", jobenv.Env{Size: 1}},
		"empty is unset":                     {"FAIRMATCH_RANK= FAIRMATCH_SIZE= PMI_FD=", jobenv.Env{Size: 1}},
		"a batch script":                     {sbatch, jobenv.Env{Size: 1}},
		"a step of one":                      {sbatch + "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", jobenv.Env{Size: 1}},
		"mpiexec":                            {pmi, jobenv.Env{Launcher: jobenv.PMI, Rank: 5, Size: 8, PMIFD: 9}},
		"srun --mpi=pmi2":                    {srun + pmi, jobenv.Env{Launcher: jobenv.PMI, Rank: 5, Size: 8, PMIFD: 9}},
		"mpirun within a step":               {srun + pmi + closed + mpirun, jobenv.Env{Launcher: jobenv.OpenMPI, Rank: 2, Size: 3}},
		"our own within anything":            {srun + pmi + mpirun + "FAIRMATCH_RANK=1 FAIRMATCH_SIZE=2", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 2}},
		"a hosted meeting":                   {one + "FAIRMATCH_ADDR=a:1 FAIRMATCH_HOSTED=a:1", jobenv.Env{Launcher: jobenv.Variables, Size: 1, Addr: "a:1", Hosted: true}},
		"another job's meeting":              {one + "FAIRMATCH_ADDR=a:2 FAIRMATCH_HOSTED=a:1", jobenv.Env{Launcher: jobenv.Variables, Size: 1, Addr: "a:2"}},
		"a meeting hosted for mpirun":        {mpirun + "FAIRMATCH_ADDR=a:1 FAIRMATCH_HOSTED=a:1", jobenv.Env{Launcher: jobenv.OpenMPI, Rank: 2, Size: 3, Addr: "a:1", Hosted: true}},
		"mpiexec within mpirun":              {mpirun + pmi + "MPI_LOCALNRANKS=8", jobenv.Env{Launcher: jobenv.Hydra, Rank: 5, Size: 8, PMIFD: 9}},
		"gforker":                            {pmi + "MPI_UNIVERSE_SIZE=-1", jobenv.Env{Launcher: jobenv.Gforker, Rank: 5, Size: 8, PMIFD: 9}},
		"torchrun within anything":           {srun + pmi + closed + mpirun + torch + "GROUP_WORLD_SIZE=3", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 4}},
		"mpirun within torchrun":             {torch + "GROUP_WORLD_SIZE=1 " + mpirun, jobenv.Env{Launcher: jobenv.OpenMPI, Rank: 2, Size: 3}},
		"torchrun within mpirun -n 1":        {torch + "GROUP_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 4}},
		"PyTorch's variables":                {"RANK=1 WORLD_SIZE=4", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 4}},
		"another kind of world":              {"WORLD_SIZE=large", jobenv.Env{Size: 1}},
		"an indexed job":                     {"JOB_COMPLETION_INDEX=2 FAIRMATCH_SIZE=4", jobenv.Env{Launcher: jobenv.Variables, Rank: 2, Size: 4}},
		"independent pods":                   {"JOB_COMPLETION_INDEX=2", jobenv.Env{Size: 1}},
		"prterun, given the size":            {"PMIX_RANK=2 FAIRMATCH_SIZE=4", jobenv.Env{Launcher: jobenv.Variables, Rank: 2, Size: 4}},
		"TCP in any case":                    {"FAIRMATCH_TRANSPORT=Tcp FAIRMATCH_JOIN_TIMEOUT=1ns", jobenv.Env{Size: 1, Transport: jobenv.TCP, JoinTimeout: 1}},
		"the largest job":                    {"FAIRMATCH_RANK=1048575 FAIRMATCH_SIZE=1048576", jobenv.Env{Launcher: jobenv.Variables, Rank: 1<<20 - 1, Size: 1 << 20}},
		"our own before a pod's index":       {one + "JOB_COMPLETION_INDEX=2 PMIX_RANK=3", jobenv.Env{Launcher: jobenv.Variables, Size: 1}},
		"a world of one":                     {"RANK=0 WORLD_SIZE=1", jobenv.Env{Size: 1}},
		"a world of two":                     {"RANK=1 WORLD_SIZE=2", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 2}},
		"torchrun alone":                     {torch + "GROUP_WORLD_SIZE=2", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 4}},
		"torchrun within mpiexec":            {pmi + closed + torch + "GROUP_WORLD_SIZE=2", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 4}},
		"torchrun's own agent":               {"TORCHELASTIC_RUN_ID=none", jobenv.Env{Size: 1}},
		"PyTorch's variables around mpiexec": {"RANK=1 WORLD_SIZE=4 " + pmi + "PMI_FD=0", jobenv.Env{Launcher: jobenv.PMI, Rank: 5, Size: 8}},
		"mpiexec within -pmi-port":           {pmi + "PMI_PORT=host:1", jobenv.Env{Launcher: jobenv.PMI, Rank: 5, Size: 8, PMIFD: 9}},
		"mpirun within -pmi-port":            {mpirun + "PMI_PORT=host:1", jobenv.Env{Launcher: jobenv.OpenMPI, Rank: 2, Size: 3}},
		"one PMI rank with no descriptor":    {"PMI_RANK=0 PMI_SIZE=1", jobenv.Env{Size: 1}},
		"a secret alone":                     {"FAIRMATCH_SECRET=s", jobenv.Env{Size: 1, Secret: "s"}},
		"settings": {
			"FAIRMATCH_SECRET=s FAIRMATCH_LISTEN=l FAIRMATCH_NATS=n FAIRMATCH_JOB=j FAIRMATCH_JOIN_TIMEOUT=90s",
			jobenv.Env{Size: 1, Secret: "s", Listen: "l", NATS: "n", Job: "j", JoinTimeout: 90 * time.Second},
		},
	} {
		got, err := read(c.variables)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

// Standard input is a socket under inetd, and under some versions of sshd.
func TestAnInheritedSocketIsNoLauncherUnlessItIsNamed(t *testing.T) {
	got, err := jobenv.Read(func(string) string { return "" }, func(int) bool { return true })
	require.NoError(t, err)
	assert.Equal(t, jobenv.Env{Size: 1}, got)
}

func TestABadEnvironmentNamesItsCause(t *testing.T) {
	for variables, want := range map[string]string{
		"FAIRMATCH_RANK=1":                            "FAIRMATCH_SIZE is not set",
		"FAIRMATCH_SIZE=4":                            "FAIRMATCH_RANK is not set",
		"FAIRMATCH_RANK=4 FAIRMATCH_SIZE=4":           `FAIRMATCH_RANK is "4": want a number from 0 to 3`,
		"FAIRMATCH_RANK=-1 FAIRMATCH_SIZE=4":          `FAIRMATCH_RANK is "-1"`,
		"FAIRMATCH_RANK=pod-1 FAIRMATCH_SIZE=4":       `FAIRMATCH_RANK is "pod-1"`,
		"FAIRMATCH_RANK=0 FAIRMATCH_SIZE=0":           `FAIRMATCH_SIZE is "0"`,
		"FAIRMATCH_RANK=0 FAIRMATCH_SIZE=99999999999": `FAIRMATCH_SIZE is "99999999999"`,
		"FAIRMATCH_JOIN_TIMEOUT=30":                   `FAIRMATCH_JOIN_TIMEOUT is "30"`,
		"FAIRMATCH_JOIN_TIMEOUT=0s":                   `FAIRMATCH_JOIN_TIMEOUT is "0s"`,
		"OMPI_COMM_WORLD_RANK=0":                      "OMPI_COMM_WORLD_SIZE is not set",
		"PMI_FD=x PMI_RANK=0 PMI_SIZE=2":              `PMI_FD is "x"`,
		"PMI_FD=-1 PMI_RANK=0 PMI_SIZE=2":             `PMI_FD is "-1": want a number from 0 to 1073741824`,
		"FAIRMATCH_RANK=0 FAIRMATCH_SIZE=1048577":     `FAIRMATCH_SIZE is "1048577": want a number from 1 to 1048576`,
		"FAIRMATCH_TRANSPORT=UDP":                     `FAIRMATCH_TRANSPORT is "UDP": want tcp, or leave it unset`,
		"PMI_FD=5":                                    "PMI_RANK is not set",

		// None of these may become many jobs of one.
		"SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4":              "srun --mpi=pmi2",
		"SLURM_STEP_NUM_TASKS=4 PMIX_RANK=3":                 "srun --mpi=pmi2",
		"PMI_PORT=host:1 PMI_ID=0":                           "without -pmi-port",
		"PMI_RANK=0 PMI_SIZE=2":                              "no PMI_FD",
		"PMIX_RANK=0":                                        "only PMIx",
		"WORLD_SIZE=4":                                       "RANK is not set: a rank needs both RANK and WORLD_SIZE",
		"FAIRMATCH_ADDR=a:1":                                 "FAIRMATCH_ADDR is set, but no launcher gave a rank",
		"JOB_COMPLETION_INDEX=0 FAIRMATCH_SECRET=s":          "both JOB_COMPLETION_INDEX and FAIRMATCH_SIZE",
		"JOB_COMPLETION_INDEX=0 FAIRMATCH_ADDR=a:1":          "both JOB_COMPLETION_INDEX and FAIRMATCH_SIZE",
		"SLURM_STEP_NUM_TASKS=4 PMIX_RANK=3 PRTE_LAUNCHED=1": "only PMIx",
		"JOB_COMPLETION_INDEX=4 FAIRMATCH_SIZE=4":            `JOB_COMPLETION_INDEX is "4"`,

		// Nor in a shell from srun --pty, with or without --mpi=pmi2.
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0 PRTE_LAUNCHED=1":         "only PMIx",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=2":                         "only PMIx",
		"SLURM_STEP_NUM_TASKS=1 PMI_PORT=host:1":                     "without -pmi-port",
		"PMI_FD=9 PMI_RANK=0 PMI_SIZE=1 PMI_PORT=host:1":             "without -pmi-port",
		"PMI_FD=4 PMI_RANK=0 PMI_SIZE=1 PMIX_RANK=0 PRTE_LAUNCHED=1": "only PMIx",
	} {
		_, err := read(variables)
		assert.ErrorContains(t, err, want, variables)
	}
}

func TestTheInnermostOfRunAndAnotherLauncherCounts(t *testing.T) {
	const mpirun, mpiexec = " OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 ", " PMI_FD=9 PMI_RANK=5 PMI_SIZE=8 "
	run := func(outer string) string {
		variables := outer + " FAIRMATCH_RANK=1 FAIRMATCH_SIZE=2 FAIRMATCH_ADDR=a:1 FAIRMATCH_HOSTED=a:1 "
		return variables + jobenv.Record(strings.Fields(variables))
	}
	underRun := jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 2, Addr: "a:1", Hosted: true}
	for variables, want := range map[string]jobenv.Env{
		run(""):                                 underRun,
		run(mpirun + mpiexec):                   underRun,
		run(mpiexec) + " PMI_FD= PMI_RANK=":     underRun,
		run(mpirun) + mpiexec:                   {Launcher: jobenv.PMI, Rank: 5, Size: 8, PMIFD: 9},
		run("") + mpirun:                        {Launcher: jobenv.OpenMPI, Rank: 2, Size: 3},
		run("") + mpirun + "FAIRMATCH_ADDR=b:2": {Launcher: jobenv.OpenMPI, Rank: 2, Size: 3, Addr: "b:2"},
		run("") + mpirun + "FAIRMATCH_RANK=0":   {Launcher: jobenv.Variables, Size: 2, Addr: "a:1", Hosted: true},
		run("") + mpirun + "FAIRMATCH_SIZE=4":   {Launcher: jobenv.Variables, Rank: 1, Size: 4, Addr: "a:1", Hosted: true},
		run("") + mpirun + "FAIRMATCH_RANK=2 FAIRMATCH_SIZE=3 FAIRMATCH_ADDR=b:2": {Launcher: jobenv.Variables, Rank: 2, Size: 3, Addr: "b:2"},
	} {
		got, err := read(variables)
		require.NoError(t, err, variables)
		assert.Equal(t, want, got, variables)
	}
}

func TestARecordHasOnlyThePlaceAndTheMarksOfOtherLaunchers(t *testing.T) {
	assert.Equal(t, "FAIRMATCH_OUTER=FAIRMATCH_RANK=1&FAIRMATCH_SIZE=2&PMI_PORT=a%3A1%3D",
		jobenv.Record(strings.Fields("FAIRMATCH_RANK=7 FAIRMATCH_SECRET=s HOME=/ PMI_PORT=a:1= FAIRMATCH_SIZE=2 FAIRMATCH_RANK=1")))
}

func TestWhichLaunchersServePMI(t *testing.T) {
	for launcher, want := range map[jobenv.Launcher]bool{
		jobenv.None: false, jobenv.Variables: false, jobenv.OpenMPI: false, jobenv.Hydra: true, jobenv.Gforker: true, jobenv.PMI: true,
	} {
		assert.Equal(t, want, launcher.ServesPMI(), launcher)
	}
}
