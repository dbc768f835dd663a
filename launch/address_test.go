package launch

import (
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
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
		assert.Equal(t, peerAddress{Address: c.want, Loopback: c.loopback, Host: hostName(), Network: networkID()}, got)
	}
}

func TestAHostIsKnownByItsNameAndANetworkOnLinuxByItsNamespace(t *testing.T) {
	name, err := os.Hostname()
	require.NoError(t, err)
	assert.Equal(t, name, hostName())
	if runtime.GOOS == "linux" {
		assert.Regexp(t, `^[-0-9a-f]{36}/net:\[\d+\]$`, networkID())
	} else {
		assert.Equal(t, name, networkID())
	}
}

func TestTheFirstIPv4AddressIsPreferredAndLinkLocalIPv6NeverTaken(t *testing.T) {
	for list, want := range map[string]string{
		"10.0.0.1/8 10.0.0.2/8":                       "10.0.0.1",
		"fd00::1/64 10.0.0.1/8 fd00::2/64 10.0.0.2/8": "10.0.0.1",
		"fe80::1/64 fd00::1/64 fd00::2/64":            "fd00::1",
		"junk 10.0.0.9/8 169.254.0.1/16":              "169.254.0.1",
		"fe80::1/64":                                  "",
	} {
		var all []net.Addr
		for word := range strings.FieldsSeq(list) {
			all = append(all, &net.UnixAddr{Name: word})
		}
		got, err := pickAddress(func() ([]net.Addr, error) { return all, nil }, func(ip netip.Addr) bool { return ip.String() != "10.0.0.9" })
		assert.Equal(t, want, got, list)
		assert.Equal(t, want == "", err != nil, list)
	}
	_, err := pickAddress(func() ([]net.Addr, error) { return nil, os.ErrPermission }, nil)
	assert.ErrorIs(t, err, os.ErrPermission)
}

func TestTheMeetingPointMayHaveAnyPort(t *testing.T) {
	for _, want := range []string{"1", "65535"} {
		host, port, err := (&joiner{Env: jobenv.Env{Addr: "node7:" + want}}).bootstrapAddress()
		assert.NoError(t, err)
		assert.Equal(t, []string{"node7", want}, []string{host, port})
	}
}

func TestLoopbackServesOneNetworkOnly(t *testing.T) {
	a, b := peerAddress{Host: "a", Network: "1"}, peerAddress{Host: "b", Network: "2"}
	hidden := peerAddress{Host: "a", Network: "1", Loopback: true}
	assert.NoError(t, checkReach([]peerAddress{a, b}))
	assert.NoError(t, checkReach([]peerAddress{a, hidden}))
	assert.Regexp(t, "rank 0, on a, listens on loopback, and rank 1, on b, ", checkReach([]peerAddress{hidden, b}))
	assert.Regexp(t, "rank 1, on a, listens on loopback, and rank 0, on b, ", checkReach([]peerAddress{b, hidden}))
	assert.Regexp(t, "rank 2, on a, listens on loopback, and rank 1, on b, .*FAIRMATCH_LISTEN", checkReach([]peerAddress{a, b, hidden}))
}
