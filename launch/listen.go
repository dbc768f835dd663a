package launch

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
)

const loopback = "127.0.0.1"

// listening is where a rank takes its peers' connections.
type listening struct{ host, port string }

func (l listening) address() string { return net.JoinHostPort(l.host, l.port) }

// parseListen reads FAIRMATCH_LISTEN. A launcher gives all ranks one value, so it
// may be an interface or a subnet, in which each machine finds its own address.
func parseListen(setting string) (listening, error) {
	l := listening{host: strings.Trim(setting, "[]"), port: "0"}
	if host, port, err := net.SplitHostPort(setting); err == nil {
		l = listening{host, port}
	}
	var err error
	if setting == "" {
		l.host = loopback
	} else if strings.Contains(l.host, "/") {
		l.host, err = addressInSubnet(l.host)
	} else if device, unknown := net.InterfaceByName(l.host); unknown == nil {
		l.host, err = pickAddress(device.Addrs, func(netip.Addr) bool { return true })
	}
	if err != nil {
		return l, fmt.Errorf("%s is %q: %w", jobenv.Listen, setting, err)
	}
	return l, nil
}

func addressInSubnet(text string) (string, error) {
	subnet, err := netip.ParsePrefix(text)
	if err != nil {
		return "", fmt.Errorf("want a subnet such as 10.1.0.0/16: %w", err)
	}
	return pickAddress(net.InterfaceAddrs, subnet.Contains)
}

// pickAddress prefers IPv4. A link-local IPv6 address is no use to a peer,
// since it needs that peer's own name for the link.
func pickAddress(list func() ([]net.Addr, error), wanted func(netip.Addr) bool) (string, error) {
	all, err := list()
	if err != nil {
		return "", err
	}
	var best netip.Addr
	for _, a := range all {
		prefix, err := netip.ParsePrefix(a.String())
		ip := prefix.Addr()
		if err != nil || !wanted(ip) || ip.Is6() && ip.IsLinkLocalUnicast() {
			continue
		}
		if !best.IsValid() || ip.Is4() && best.Is6() {
			best = ip
		}
	}
	if !best.IsValid() {
		return "", fmt.Errorf("%s has no address there, among %v", hostName(), all)
	}
	return best.String(), nil
}

func isEverywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
