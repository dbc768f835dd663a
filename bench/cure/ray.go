package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fairmatch/fairmatch/bench/internal/peer"
	"github.com/fairmatch/fairmatch/internal/testkit/genome"
)

const (
	ray       = "Ray"
	readsFile = "reads.fasta"
)

func rayJobs() (jobs []job) {
	for _, ranks := range []int{2, 4} {
		jobs = append(jobs, job{fmt.Sprint("ray/", ranks), ranks, ray,
			[]string{"-disable-network-test", "-k", "31", "-s", filepath.Join("..", readsFile), "-o", "assembly"}})
	}
	return jobs
}

func (l library) writeReads() error {
	_, reads := genome.Random(10_000)
	return os.WriteFile(filepath.Join(l.dir, readsFile), []byte(reads), 0o600)
}

func (l library) runRay(ctx context.Context, j job, w way, folder string) ([]figure, error) {
	start := time.Now()
	if _, err := l.launch(ctx, j, w, folder, ray); err != nil {
		return nil, err
	}
	measured := []figure{{"seconds", time.Since(start).Seconds()}}
	contigs, err := os.ReadFile(filepath.Join(folder, "assembly", "Contigs.fasta"))
	if err != nil {
		return nil, err
	}
	if n := strings.Count(string(contigs), ">"); n != 1 {
		return nil, fmt.Errorf("assembled %d contigs: want 1", n)
	}
	if w == alone {
		return measured, nil
	}

	output, err := peer.Output(exec.CommandContext(ctx, l.command(), "audit", "--json", filepath.Join(folder, figuresFolder)))
	if err != nil {
		return nil, err
	}
	var audit struct {
		MaxBypass float64           `json:"max_bypass"`
		Starved   []json.RawMessage `json:"starved"`
	}
	if err := json.Unmarshal([]byte(output), &audit); err != nil {
		return nil, fmt.Errorf("read the audit: %w", err)
	}
	return append(measured, figure{"max_bypass", audit.MaxBypass}, figure{"starved", float64(len(audit.Starved))}), nil
}
