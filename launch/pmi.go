package launch

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/fairmatch/fairmatch/internal/bootstrap/pmi"
	"github.com/fairmatch/fairmatch/internal/bootstrap/secret"
	"github.com/fairmatch/fairmatch/pml"
)

// connectByPMI finalizes before it returns, so that a rank that never calls
// Close does not have its job killed for that.
func (j *joiner) connectByPMI(ctx context.Context) (pml.Transport, error) {
	conn, err := pmi.Open(j.PMIFD)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	launcher, err := pmi.Init(ctx, conn, j.Rank, j.Size)
	if err != nil {
		return nil, err
	}
	// The launcher carries the fresh half, which keeps jobs apart, and never
	// sees the user's.
	fresh, err := launcher.Broadcast(ctx, []byte(secret.New()))
	if err != nil {
		return nil, err
	}
	jobSecret := string(fresh) + j.Secret

	if j.NATS != "" {
		if err := launcher.Finalize(ctx); err != nil {
			return nil, err
		}
		return j.overNATS(ctx, jobSecret)
	}
	l, err := parseListen(j.Listen)
	if err != nil {
		return nil, err
	}
	return j.overTCP(jobSecret, l, func(own addressMaker) ([]peerAddress, error) {
		peers, err := gatherAddresses(ctx, launcher, own(""))
		if err != nil {
			return nil, err
		}
		return peers, launcher.Finalize(ctx)
	})
}

func gatherAddresses(ctx context.Context, launcher *pmi.Client, own peerAddress) ([]peerAddress, error) {
	value, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	values, err := launcher.Gather(ctx, value)
	if err != nil {
		return nil, err
	}
	peers := make([]peerAddress, len(values))
	for rank, value := range values {
		if err := json.Unmarshal(value, &peers[rank]); err != nil {
			return nil, fmt.Errorf("read the address of rank %d: %w", rank, err)
		}
	}
	return peers, nil
}
