package jobenv_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
)

func read(variables string) (jobenv.Env, error) {
	env := map[string]string{}
	for word := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(word, "=")
		env[name] = value
	}
	return jobenv.Read(func(name string) string { return env[name] })
}

func TestEachLauncherIsRecognised(t *testing.T) {
	const (
		sbatch = "SLURM_PROCID=0 SLURM_NTASKS=8 "
		srun   = "SLURM_PROCID=5 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8 "
		pmi    = "PMI_FD=9 PMI_RANK=5 PMI_SIZE=8 "
		mpirun = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_RANK=2 "
	)
	for name, c := range map[string]struct {
		variables string
		want      jobenv.Env
	}{
		"alone":                   {"", jobenv.Env{Size: 1}},
		"empty is unset":          {"FAIRMATCH_RANK= FAIRMATCH_SIZE= PMI_FD=", jobenv.Env{Size: 1}},
		"a batch script":          {sbatch, jobenv.Env{Size: 1}},
		"a step of one":           {sbatch + "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", jobenv.Env{Size: 1}},
		"mpiexec":                 {pmi, jobenv.Env{Launcher: jobenv.PMI, Rank: 5, Size: 8, PMIFD: 9}},
		"srun --mpi=pmi2":         {srun + pmi, jobenv.Env{Launcher: jobenv.PMI, Rank: 5, Size: 8, PMIFD: 9}},
		"mpirun within a step":    {srun + pmi + mpirun, jobenv.Env{Launcher: jobenv.OpenMPI, Rank: 2, Size: 3}},
		"our own within anything": {srun + pmi + mpirun + "FAIRMATCH_RANK=1 FAIRMATCH_SIZE=2", jobenv.Env{Launcher: jobenv.Variables, Rank: 1, Size: 2}},
		"a hosted meeting":        {"FAIRMATCH_ADDR=a:1 FAIRMATCH_HOSTED=a:1", jobenv.Env{Size: 1, Addr: "a:1", Hosted: true}},
		"another job's meeting":   {"FAIRMATCH_ADDR=a:2 FAIRMATCH_HOSTED=a:1", jobenv.Env{Size: 1, Addr: "a:2"}},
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
		"PMI_FD=5":                                    "PMI_RANK is not set",

		// None of these may become many jobs of one.
		"SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4": "srun --mpi=pmi2",
		"SLURM_STEP_NUM_TASKS=4 PMIX_RANK=3":    "srun --mpi=pmi2",
		"PMI_PORT=host:1 PMI_ID=0":              "without -pmi-port",
		"PMI_RANK=0 PMI_SIZE=2":                 "no PMI_FD",
		"PMIX_RANK=0":                           "only PMIx",
	} {
		_, err := read(variables)
		assert.ErrorContains(t, err, want, variables)
	}
}
