package tcp_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/proctest"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/tcp"
)

// roles are what the test binary can do as a rank in a process of its own.
var roles = map[string]func(*pml.Comm) error{
	"flooder":   flooder,
	"partner":   partner,
	"victim":    victim,
	"survivor":  survivor,
	"bystander": bystander,
}

func TestMain(m *testing.M) { proctest.Main(m, play) }

func play(p proctest.Part) error {
	t, err := tcp.Listen(p.Rank, p.Size, jobSecret, kinds[p.Setting]...)
	if err != nil {
		return err
	}
	if err := t.SetPeers(proctest.Meet(t.Addr())); err != nil {
		return err
	}
	var transport pml.Transport = t
	if p.Role == "victim" {
		transport = &doomed{Transport: t}
	}
	ep, err := pml.New(transport)
	if err != nil {
		return err
	}
	if err := roles[p.Role](ep.Comm()); err != nil {
		return err
	}
	return ep.Close()
}

// spawn starts a job in which this process is rank 0, and each role is a further
// rank. It returns rank 0, not yet started, and the processes by rank.
func spawn(tb testing.TB, kind string, roles ...string) (*tcp.Transport, []proctest.Rank) {
	t := listen(tb, 0, len(roles)+1, kinds[kind]...)
	addresses, processes := proctest.Spawn(tb, t.Addr(), kind, roles...)
	require.NoError(tb, t.SetPeers(addresses))
	return t, processes
}
