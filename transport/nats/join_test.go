package nats_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/absent"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/internal/traits"
	"github.com/fairmatch/fairmatch/pml"
	"github.com/fairmatch/fairmatch/transport/nats"
)

// brief returns a context that leaves time to hear from those who are there.
func brief(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// joinAside starts to join, and returns a function that waits for the result.
func joinAside(ctx context.Context, t *testing.T, all ...config) func() ([]*nats.Transport, []error) {
	var transports []*nats.Transport
	var errs []error
	done := make(chan struct{})
	go func() {
		defer close(done)
		transports, errs = tryJoin(ctx, t, all)
	}()
	return func() ([]*nats.Transport, []error) {
		<-done
		return transports, errs
	}
}

func TestJoinNamesTheMissing(t *testing.T) {
	t.Parallel()
	all := configs(natstest.Start(t).URL(), 10)
	withoutDeadline := joinAside(patient(t), t, all[3])
	_, errs := tryJoin(brief(t), t, []config{all[0], all[1], all[4]})
	require.ErrorIs(t, errs[0], context.DeadlineExceeded)
	_, more := withoutDeadline()
	for _, err := range append(errs, more...) {
		require.ErrorContains(t, err, "ranks 2, 5-9 of 10 did not turn up")
	}
}

func TestJoinKeepsOutAnotherSecret(t *testing.T) {
	t.Parallel()
	all := configs(natstest.Start(t).URL(), 2)
	all[1].secret = "wrong"
	_, errs := tryJoin(brief(t), t, all)
	require.ErrorContains(t, errs[0], "rank 1 of 2 did not turn up (a process with another secret used the job's name)")
	require.ErrorContains(t, errs[1], "rank 0 of 2 did not turn up, or has another secret")
}

func TestJoinRefusesRanksThatDisagree(t *testing.T) {
	url := natstest.Start(t).URL()
	for want, change := range map[string]func(all []config) []config{
		"a job of 4 ranks, and rank 0 in one of 3": func(all []config) []config { all[1].size = 4; return all },
		"a peer timeout of 1s, and rank 0 has 30s": func(all []config) []config { hasty(&all[1]); return all },
		"two processes claim rank 1":               func(all []config) []config { return append(all, all[1]) },
		"two processes claim rank 0":               func(all []config) []config { return append(all[:1], all[0]) },
	} {
		_, errs := tryJoin(patient(t), t, change(configs(url, 3)[:2]))
		for _, err := range errs {
			require.ErrorContains(t, err, want)
		}
	}
}

func TestARankMayGiveUpAndTryAgain(t *testing.T) {
	t.Parallel()
	all := configs(natstest.Start(t).URL(), 3)
	root := joinAside(patient(t), t, all[0])
	_, err := all[1].join(brief(t))
	require.ErrorContains(t, err, "rank 2 of 3 did not turn up")
	others := join(t, all[1:])
	first, errs := root()
	require.NoError(t, errs[0])
	exchange(t, comms(t, first)[0], comms(t, others)[0], "at last")
}

func TestJoinOutlastsARestartAndALateRankZero(t *testing.T) {
	server := natstest.Start(t)
	all := configs(server.URL(), 3)
	early := joinAside(patient(t), t, all[1:]...)
	require.Eventually(t, func() bool {
		figures, err := server.Running().Connz(nil)
		return err == nil && len(figures.Conns) == 2 && figures.Conns[0].InMsgs > 0 && figures.Conns[1].InMsgs > 0
	}, time.Minute, time.Millisecond)
	server.Restart()
	join(t, all[:1])
	_, errs := early()
	require.NoError(t, errors.Join(errs...))
}

func TestJoinCanWaitForTheServerToo(t *testing.T) {
	server := natstest.Start(t)
	server.Stop()
	failed := make(chan error, 1)
	joining := joinAside(patient(t), t, configs(server.URL(), 2, func(c *config) {
		c.client = []natsgo.Option{natsgo.RetryOnFailedConnect(true), natsgo.ReconnectErrHandler(func(_ *natsgo.Conn, err error) {
			select {
			case failed <- err:
			default:
			}
		})}
	})...)
	require.Error(t, <-failed)
	server.Restart()
	transports, errs := joining()
	require.NoError(t, errors.Join(errs...))
	transfer(t, comms(t, transports), 1<<20)
}

func TestJoinWithoutAServerBlamesNoRank(t *testing.T) {
	server := natstest.Start(t)
	host := strings.TrimPrefix(server.URL(), "nats://")
	hangUp := tap{beforeWrite: func(conn net.Conn, _ []byte) bool { return conn.Close() == nil }}
	for _, c := range configs("nats://hunter2@"+host, 2, hangUp.install) {
		ctx, cancel := context.WithCancel(patient(t))
		failures := 0
		c.client = append(c.client, natsgo.RetryOnFailedConnect(true), natsgo.ReconnectErrHandler(func(*natsgo.Conn, error) {
			if failures++; failures == 2 { // by which time Connect has returned
				cancel()
			}
		}))
		_, err := c.join(ctx)
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "no connection to the server at "+host+" (last attempt to connect: ")
		require.NotRegexp(t, "rank|hunter2", err)
	}
}

func TestALostStartIsRepeated(t *testing.T) {
	all, notes := configs(natstest.Start(t).URL(), 2), 0
	// Only the start has a text of four bytes, so its length tells it.
	const start = "PUB fairmatch.test.join.1 74\r\n"
	tap{beforeWrite: func(_ net.Conn, b []byte) bool {
		if strings.Contains(string(b), start) {
			notes++
			return notes > 1
		}
		return true
	}}.install(&all[0])
	require.NoError(t, join(t, all)[0].Close())
	require.Greater(t, notes, 1)
}

// apart checks that each job hears itself alone, though all of them talk.
func apart(t *testing.T, jobs [][]*nats.Transport) {
	var ranks [][]*pml.Comm
	for i, job := range jobs {
		ranks = append(ranks, comms(t, job))
		require.NoError(t, ranks[i][0].Send(patient(t), 1, i, nil))
	}
	for i := range jobs {
		st, err := ranks[i][1].Recv(patient(t), 0, pml.AnyTag, nil)
		require.NoError(t, err)
		require.Equal(t, i, st.Tag)
		exchange(t, ranks[i][0], ranks[i][1], "nothing came between")
	}
}

func TestJobsNeverMix(t *testing.T) {
	url := natstest.Start(t).URL()
	together := func(t *testing.T, values []string, set func(*config, string)) {
		var all []config
		for _, value := range values {
			all = append(all, configs(url, 2, func(c *config) { set(c, value) })...)
		}
		apart(t, slices.Collect(slices.Chunk(join(t, all), 2)))
	}
	t.Run("names that look like syntax", func(t *testing.T) {
		names := []string{"a", "A", "*", ">", "a.b", "a%2Eb", "a.join", "a b", "a\r\nPING", "é", "\xff", strings.Repeat(".", 128)}
		together(t, names, func(c *config, name string) { c.job, c.secret = name, "shared" })
	})
	t.Run("one name and several secrets", func(t *testing.T) {
		together(t, []string{"x", "y", "z"}, func(c *config, secret string) { c.secret = secret })
	})
	t.Run("a name used again while the last run lives", func(t *testing.T) {
		all := configs(url, 2)
		apart(t, [][]*nats.Transport{join(t, all), join(t, all), join(t, all)})
	})
}

func TestCredentialsAndTLS(t *testing.T) {
	// httptest has a certificate for 127.0.0.1.
	source := httptest.NewTLSServer(nil)
	source.Close()
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	url := natstest.Start(t, func(o *server.Options) {
		o.TLSConfig = &tls.Config{Certificates: source.TLS.Certificates}
		own := &server.SubjectPermission{Allow: []string{"fairmatch.test.>"}}
		o.Users = []*server.User{{Username: "ada", Password: "hunter2", Permissions: &server.Permissions{Publish: own, Subscribe: own}}}
	}).URL()
	trust := func(c *config) { c.client = append(c.client, natsgo.Secure(&tls.Config{RootCAs: roots})) }
	as := func(credentials string) string { return strings.Replace(url, "//", "//"+credentials+"@", 1) }

	all := configs(as("ada:hunter2"), 2, trust)
	all[1].url, all[1].client = url, append(all[1].client, natsgo.UserInfo("ada", "hunter2"))
	transfer(t, comms(t, join(t, all)), 1<<20)

	for want, c := range map[string]config{
		"Authorization Violation": configs(as("ada:hunter2!"), 2, trust)[0],
		"certificate":             configs(as("ada:hunter2"), 2)[0],
		"Permissions Violation":   configs(as("ada:hunter2"), 2, trust, func(c *config) { c.job = "other" })[0],
	} {
		_, err := c.join(patient(t))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

type noDialing struct{ t *testing.T }

func (d noDialing) Dial(_, address string) (net.Conn, error) {
	d.t.Errorf("dialed %s", address)
	return nil, net.ErrClosed
}

func TestJoinRefusesABadConfigWithoutDialing(t *testing.T) {
	refused := func(want string, change func(*config)) {
		t.Helper()
		c := configs("nats://127.0.0.1:1", 2, change)[0]
		c.client = append(c.client, natsgo.SetCustomDialer(noDialing{t}), natsgo.SkipHostLookup())
		_, err := c.join(t.Context())
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter")
	}
	refused("the secret is empty", func(c *config) { c.secret = "" })
	refused("has 0 bytes", func(c *config) { c.job = "" })
	refused("129 bytes", func(c *config) { c.job = strings.Repeat("x", 129) })
	refused("bad number of ranks 0", func(c *config) { c.size = 0 })
	refused("bad number of ranks 8193: want 1 to 8192", func(c *config) { c.size = 8193 })
	refused("bad rank 2: want 0 to 1", func(c *config) { c.rank = 2 })
	refused("bad rank -1", func(c *config) { c.rank = -1 })
	refused("bad peer timeout 5ns", func(c *config) { c.peerTimeout = 5 })
	refused("bad reconnect timeout -1s", func(c *config) { c.reconnectTimeout = -time.Second })
	refused("bad option", func(c *config) { c.client = []natsgo.Option{natsgo.RootCAs("no such file")} })
	_, err := nats.Join(t.Context(), "", 0, 1, "s", nil)
	require.ErrorContains(t, err, "option 0 is nil")
	for _, url := range []string{"", " , "} {
		refused("no URL", func(c *config) { c.url = url })
	}
	for _, url := range []string{
		"nats://", ":4222", "nats://hunter@", "http://hunter@127.0.0.1", "nats://a:hunter%@127.0.0.1",
		"nats://a:hunter@127.0.0.1:port", "nats://hunter/2@127.0.0.1", "nats://hunter#2@127.0.0.1",
		"nats://hunter?2@127.0.0.1", "nats://hunter,2@127.0.0.1", "nats://a:hunter,2@127.0.0.1",
	} {
		refused("bad URL", func(c *config) { c.url = url })
	}
}

func TestJoinReportsAnUnfitServer(t *testing.T) {
	server := natstest.Start(t, maxPayload(511))
	_, err := configs(server.URL(), 1)[0].join(patient(t))
	require.ErrorContains(t, err, "max_payload is 511: want at least 512")

	host := strings.TrimPrefix(server.URL(), "nats://")
	hangUp := tap{beforeWrite: func(conn net.Conn, _ []byte) bool { return conn.Close() == nil }}
	_, err = configs("nats://hunter2@"+host, 1, hangUp.install)[0].join(patient(t))
	require.ErrorContains(t, err, "connect to "+host)
	require.ErrorAs(t, err, new(absent.ServerError), "no rank is to blame")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestJoinObeysItsContextWhileItConnects(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	defer close(returned)
	stuck := tap{afterRead: func() { cancel(); <-returned }}
	_, err := configs(natstest.Start(t).URL(), 1, stuck.install)[0].join(ctx)
	require.ErrorIs(t, err, context.Canceled)
}

func TestRanksShareANameForTheirRunThatNoOtherRunHas(t *testing.T) {
	all := configs(natstest.Start(t).URL(), 2)
	first, second := join(t, all), join(t, all)
	require.Equal(t, traits.WithRun(traits.New(30*time.Second, false), traits.Run(first[0])), traits.Of(first[1]))
	require.NotEqual(t, traits.Run(first[0]), traits.Run(second[0]))
}

func TestSendAndStartRefuseMisuse(t *testing.T) {
	transport := join(t, configs(natstest.Start(t).URL(), 2))[0]
	require.NoError(t, transport.Start(new(recorder)))
	require.ErrorContains(t, transport.Start(new(recorder)), "already started")
	for _, dst := range []int{-1, 0, 2} {
		require.ErrorContains(t, transport.Send(dst, pml.Header{}, nil), "bad destination")
	}
	require.ErrorContains(t, transport.Send(1, pml.Header{}, make([]byte, pml.MaxPayload+1)), "over the limit")
}
