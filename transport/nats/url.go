package nats

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// parseServers splits a list of URLs, and returns their hosts too, which are
// safe to show.
//
// It refuses whatever nats.go would turn into its default server, and whatever
// could make part of a password pass for a host. Its errors quote nothing, since
// there is no telling which part of a bad URL is the password.
func parseServers(list string) (servers, hosts []string, err error) {
	bare := false // the last entry had no credentials
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		full, credentials := entry, strings.Contains(entry, "@")
		if !strings.Contains(entry, "://") {
			full = "nats://" + entry
		}
		u, err := url.Parse(full)
		torn := credentials && bare && full != entry
		if err != nil || torn || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, nil, fmt.Errorf("bad URL for server %d: want nats://[user:password@]host[:port], "+
				"or tls://, ws:// or wss://, with any of , / ? # %% in the credentials percent-encoded", len(servers)+1)
		}
		servers, hosts, bare = append(servers, entry), append(hosts, u.Host), !credentials
	}
	if len(servers) == 0 {
		return nil, nil, errors.New("no URL: name a server, as in nats://host:4222")
	}
	return servers, hosts, nil
}
