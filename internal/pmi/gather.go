// Package pmi speaks as much of PMI-1 as it takes for ranks to exchange one
// value each. PMI-1 is the line protocol that MPICH's mpiexec and Slurm's
// srun --mpi=pmi2 serve on the descriptor in PMI_FD.
package pmi

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/fairmatch/fairmatch/internal/absent"
)

// inquiryTime bounds the search for missing ranks, after the context has ended.
const inquiryTime = time.Second

// Values may hold neither spaces nor '='.
var encoding = base64.RawURLEncoding

// A Conn is a connection to the launcher.
type Conn interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// Gather gives the launcher this rank's value, and returns every rank's. If ctx
// ends first, the error names the ranks that were missing, where the launcher
// can tell.
//
// On success it has finalized, so the process may exit at any time. On failure
// it has not, and mpiexec ends the whole job when the process exits.
func Gather(ctx context.Context, conn Conn, rank, size int, value []byte) ([][]byte, error) {
	s := &session{conn: conn, lines: bufio.NewReader(conn), size: size}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Unix(1, 0)) // it fails only if conn is closed, which also interrupts
		close(interrupted)
	})
	values, err := s.gather(rank, value)
	if stop() {
		return values, err
	}
	<-interrupted
	if err == nil {
		return values, nil
	}
	if !s.inBarrier {
		return nil, fmt.Errorf("%w: %w", err, ctx.Err())
	}
	if missing := s.missing(); len(missing) > 0 {
		return nil, fmt.Errorf("%w: %w", absent.Error(missing, size), ctx.Err())
	}
	return nil, fmt.Errorf("not all %d ranks turned up, and the launcher does not say which: %w", size, ctx.Err())
}

func (s *session) gather(rank int, value []byte) ([][]byte, error) {
	maxValue, err := s.open()
	if err != nil {
		return nil, err
	}
	text := encoding.EncodeToString(value)
	if len(text) >= maxValue {
		return nil, fmt.Errorf("PMI put: the value takes %d bytes, and the launcher allows %d", len(text), maxValue-1)
	}
	if _, err := s.call("put_result", "put", "kvsname="+s.space, "key="+key(rank), "value="+text); err != nil {
		return nil, err
	}
	if err := s.barrier(rank); err != nil {
		return nil, err
	}

	values := make([][]byte, s.size)
	for peer := range values {
		got, err := s.call("get_result", "get", "kvsname="+s.space, "key="+key(peer))
		if err == nil {
			values[peer], err = encoding.DecodeString(got["value"])
		}
		if err != nil {
			return nil, fmt.Errorf("ask for rank %d, which may not be a Fairmatch program: %w", peer, err)
		}
	}
	_, err = s.call("finalize_ack", "finalize")
	return values, err
}

// open returns the launcher's limit on a value, which counts C's final zero.
func (s *session) open() (maxValue int, err error) {
	// Slurm reads exactly these bytes. Hydra answers with another subversion, so
	// the answer's is not checked.
	if _, err := s.call("response_to_init", "init", "pmi_version=1", "pmi_subversion=1"); err != nil {
		return 0, err
	}
	maxes, err := s.call("maxes", "get_maxes")
	if err != nil {
		return 0, err
	}
	if maxValue, err = strconv.Atoi(maxes["vallen_max"]); err != nil {
		return 0, fmt.Errorf("PMI get_maxes: bad vallen_max %q", maxes["vallen_max"])
	}
	name, err := s.call("my_kvsname", "get_my_kvsname")
	s.space = name["kvsname"]
	return maxValue, err
}

// barrier waits for all ranks. A barrier does not tell who is in it, and no key
// can be read before it ends, but a published name can. So each rank publishes
// one on its way in, for missing to find. A launcher is free to refuse.
func (s *session) barrier(rank int) (err error) {
	published, err := s.exchange("publish_result", "publish_name", "service="+s.service(rank), "port=here")
	if err != nil {
		return err
	}
	s.published, s.inBarrier = published.ok(), true
	_, err = s.call("barrier_out", "barrier_in")
	s.inBarrier = err != nil
	return err
}

// missing returns the ranks that have not reached the barrier, or nil if it
// cannot tell.
func (s *session) missing() (ranks []int) {
	if !s.published || s.conn.SetDeadline(time.Now().Add(inquiryTime)) != nil {
		return nil
	}
	for rank := range s.size {
		found, err := s.exchange("lookup_result", "lookup_name", "service="+s.service(rank))
		if err != nil {
			return nil
		}
		if !found.ok() {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func key(rank int) string { return "fairmatch-" + strconv.Itoa(rank) }

// service includes the job's own name, since jobs may share a name server.
func (s *session) service(rank int) string { return key(rank) + "-" + s.space }
