package natstest_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestServersKeepToLoopbackAndToTheirPorts(t *testing.T) {
	servers := natstest.Cluster(t, 2)
	s := servers[1]
	url, id := s.URL(), s.Running().ID()
	require.Equal(t, servers[0].URL()+","+url, natstest.URLs(servers...))
	require.Equal(t, 1, s.Running().NumRoutes())

	s.Restart()
	require.NotEqual(t, id, s.Running().ID())
	require.Equal(t, url, "nats://"+s.Running().Addr().String())
	require.Contains(t, url, "//127.0.0.1:")
	require.True(t, s.Running().ClusterAddr().IP.IsLoopback())

	s.Stop()
	require.Nil(t, s.Running())
}
