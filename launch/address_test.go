package launch

import (
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachFormOfListen(t *testing.T) {
	devices, err := net.Interfaces()
	require.NoError(t, err)
	lo := devices[slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })].Name
	for setting, want := range map[string]string{
		"":              "127.0.0.1:0",
		"10.1.2.3":      "10.1.2.3:0",
		"node7:7701":    "node7:7701",
		":7701":         ":7701",
		"fd00::1":       "[fd00::1]:0",
		"[fd00::1]":     "[fd00::1]:0",
		"[fd00::1]:770": "[fd00::1]:770",
		"127.0.0.0/8":   "127.0.0.1:0",
		lo:              "127.0.0.1:0",
		lo + ":7701":    "127.0.0.1:7701",
	} {
		l, err := parseListen(setting)
		require.NoError(t, err, setting)
		assert.Equal(t, want, l.address(), setting)
	}
}

func TestARankPublishesAnAddressThatPeersCanDial(t *testing.T) {
	for _, c := range []struct {
		listen, bound, reached, want string
		loopback                     bool
	}{
		{"127.0.0.1", "127.0.0.1:5", "10.0.0.2", "127.0.0.1:5", true},
		{"node7", "10.0.0.7:5", "10.9.9.9", "node7:5", false},
		{"node7", "127.0.1.1:5", "", "node7:5", true},
		{"0.0.0.0", "[::]:5", "10.0.0.2", "10.0.0.2:5", false},
		{"0.0.0.0", "[::]:5", "localhost", "localhost:5", true},
		{"", "[::]:5", "", hostName() + ":5", isLoopback(hostName())},
	} {
		got := newPeerAddress(listening{host: c.listen}, c.bound, c.reached)
		assert.Equal(t, c.want, got.Address, c)
		assert.Equal(t, c.loopback, got.Loopback, c)
	}
}

func TestLoopbackServesOneNetworkOnly(t *testing.T) {
	a, b := peerAddress{Host: "a", Network: "1"}, peerAddress{Host: "b", Network: "2"}
	hidden := peerAddress{Host: "a", Network: "1", Loopback: true}
	assert.NoError(t, checkReach([]peerAddress{a, b}))
	assert.NoError(t, checkReach([]peerAddress{a, hidden}))
	assert.Regexp(t, "rank 2, on a, listens on loopback, and rank 1, on b, .*FAIRMATCH_LISTEN", checkReach([]peerAddress{a, b, hidden}))
}
