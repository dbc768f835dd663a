package launch

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/bootstrap/absent"
	"github.com/fairmatch/fairmatch/internal/bootstrap/jobenv"
	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
	"github.com/fairmatch/fairmatch/transport/nats"
)

func credentialsFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

type nkey struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newNKey(t *testing.T, kind nkeys.PrefixByte) (k nkey) {
	var errs [3]error
	k.KeyPair, errs[0] = nkeys.CreatePair(kind)
	k.public, errs[1] = k.PublicKey()
	k.seed, errs[2] = k.Seed()
	require.Zero(t, errs)
	return k
}

func (k nkey) sign(t *testing.T, claims jwt.Claims) string {
	token, err := claims.Encode(k.KeyPair)
	require.NoError(t, err)
	return token
}

// guardedNATS returns the variables of a job on a server that refuses it with want.
func guardedNATS(t *testing.T, want string, guard func(*server.Options)) string {
	variables := "SECRET=s NATS=" + natstest.Start(t, guard).URL()
	_, err := joinWith(t.Context(), variables+" RANK=0 SIZE=2")
	require.Regexp(t, want, err)
	return variables
}

const wantsCredentials = "Authorization Violation.*give credentials in NATS_CREDS"

func TestNATSTakesAPasswordOrATokenFromTheEnvironment(t *testing.T) {
	variables := guardedNATS(t, wantsCredentials, func(o *server.Options) { o.Username, o.Password = "ada", "hunter2" })
	assertWorks(t, variables+" NATS_USER=ada NATS_PASSWORD=hunter2")
	_, err := joinWith(t.Context(), variables+" RANK=0 SIZE=2 NATS_USER=ada NATS_PASSWORD=hunter3")
	assert.ErrorContains(t, err, "Authorization Violation (the environment has NATS_USER, NATS_PASSWORD)")

	// What the program or the URL gives comes first.
	assertWorks(t, variables+" NATS_CREDS=missing", WithNATS(natsgo.UserInfo("ada", "hunter2")))
	assertWorks(t, strings.Replace(variables, "//", "//ada:hunter2@", 1)+" NATS_CREDS=missing")

	variables = guardedNATS(t, wantsCredentials, func(o *server.Options) { o.Authorization = "hunter2" })
	assertWorks(t, variables+" NATS_TOKEN=hunter2")
	assertWorks(t, variables+" NATS_USER=hunter2")
}

func TestNATSTakesAnNKeyFromTheEnvironment(t *testing.T) {
	user := newNKey(t, nkeys.PrefixByteUser)
	variables := guardedNATS(t, wantsCredentials, func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: user.public}} })
	assertWorks(t, variables+" NATS_NKEY="+credentialsFile(t, append(user.seed, "\r\n"...)))
}

func TestNATSTakesACredentialsFileOrAJWTFromTheEnvironment(t *testing.T) {
	operator, account, user := newNKey(t, nkeys.PrefixByteOperator), newNKey(t, nkeys.PrefixByteAccount), newNKey(t, nkeys.PrefixByteUser)
	variables := guardedNATS(t, wantsCredentials, func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver = []string{operator.public}, new(server.MemAccResolver)
		require.NoError(t, o.AccountResolver.Store(account.public, operator.sign(t, jwt.NewAccountClaims(account.public))))
	})
	claims := jwt.NewUserClaims(user.public)
	token := account.sign(t, claims)
	creds, err := jwt.FormatUserConfig(token, user.seed)
	require.NoError(t, err)
	assertWorks(t, variables+" NATS_CREDS="+credentialsFile(t, creds))
	assertWorks(t, variables+" NATS_JWT="+token+" NATS_SEED="+string(user.seed))
	claims.BearerToken = true
	assertWorks(t, variables+" NATS_JWT="+account.sign(t, claims))
}

func TestNATSTakesAClientCertificateFromTheEnvironment(t *testing.T) {
	// One certificate serves as the authority's, the server's and the client's.
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	cert := credentialsFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	key := credentialsFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))

	var config *tls.Config
	variables := guardedNATS(t, "certificate", func(o *server.Options) {
		config, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert, Verify: true})
		require.NoError(t, err)
		o.TLSConfig, o.TLSVerify = config, true
	})
	_, err = joinWith(t.Context(), variables+" RANK=0 SIZE=2 NATS_CA="+cert)
	assert.ErrorContains(t, err, "(the environment has NATS_CA)")
	assertWorks(t, variables+" NATS_CA="+cert+" NATS_CERT="+cert+" NATS_KEY="+key)
	assertWorks(t, variables+" NATS_CA=missing NATS_CERT=missing", WithNATS(natsgo.Secure(&tls.Config{RootCAs: config.ClientCAs, Certificates: config.Certificates})))
}

func TestVariablesForAnotherNATSServerDoNoHarm(t *testing.T) {
	variables := "SECRET=s NATS=" + natstest.Start(t).URL() + " "
	for _, stray := range []string{"NATS_NKEY=" + credentialsFile(t, newNKey(t, nkeys.PrefixByteUser).seed), "NATS_CA=missing", "NATS_PASSWORD=hunter2"} {
		assertWorks(t, variables+stray)
	}
	_, err := joinWith(t.Context(), variables+"NATS_CA=missing RANK=0 SIZE=2 JOIN_TIMEOUT=1s")
	assert.ErrorContains(t, err, "rank 1 of 2 did not turn up")
	_, err = joinWith(t.Context(), strings.Replace(variables, "nats://", "tls://", 1)+"NATS_CA=missing RANK=0 SIZE=2 JOIN_TIMEOUT=2s")
	assert.ErrorContains(t, err, "NATS_CA must name a file")
}

func TestBadNATSCredentialsAreNamedAndNotShown(t *testing.T) {
	variables := guardedNATS(t, wantsCredentials, func(o *server.Options) { o.Authorization = "token" }) + " RANK=0 SIZE=2 "
	junk := credentialsFile(t, []byte("hunter2"))
	for bad, want := range map[string]string{
		"NATS_CREDS=hunter2":                      "NATS_CREDS must name a file",
		"NATS_NKEY=hunter2":                       "NATS_NKEY must name a file",
		"NATS_NKEY=" + junk:                       "NATS_NKEY: ",
		"NATS_CA=" + junk:                         "NATS_CA: ",
		"NATS_CERT=" + junk + " NATS_KEY=" + junk: "NATS_CERT and NATS_KEY: ",
		"NATS_CERT=" + junk + " NATS_KEY=hunter2": "NATS_KEY must name a file",
		"NATS_CERT=" + junk:                       "NATS_CERT is set, but NATS_KEY is not",
		"NATS_KEY=" + junk:                        "NATS_KEY is set, but NATS_CERT is not",
		"NATS_PASSWORD=hunter2":                   "NATS_PASSWORD is set, but NATS_USER is not",
		"NATS_SEED=hunter2":                       "NATS_SEED is set, but NATS_JWT is not",
		"NATS_USER=hunter2 NATS_NKEY=" + junk:     "NATS_USER and NATS_NKEY each say who this is: set only one",
	} {
		_, err := joinWith(t.Context(), variables+"JOIN_TIMEOUT=2s "+bad)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheProgramsOwnCertificatesComeBeforeTheEnvironments(t *testing.T) {
	env := natsCredentials(func(string) string { return filepath.Join(t.TempDir(), "missing") })
	for name, c := range map[string]struct {
		options          natsgo.Options
		presents, trusts bool
	}{
		"nothing":      {},
		"only TLS":     {options: natsgo.Options{TLSConfig: new(tls.Config)}},
		"ClientCert":   {options: natsgo.Options{TLSCertCB: func() (c tls.Certificate, _ error) { return c, nil }}, presents: true},
		"Certificates": {options: natsgo.Options{TLSConfig: &tls.Config{Certificates: make([]tls.Certificate, 1)}}, presents: true},
		"GetClientCertificate": {options: natsgo.Options{TLSConfig: &tls.Config{
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil },
		}}, presents: true},
		"RootCAs": {options: natsgo.Options{RootCAsCB: x509.SystemCertPool}, trusts: true},
		"a pool":  {options: natsgo.Options{TLSConfig: &tls.Config{RootCAs: x509.NewCertPool()}}, trusts: true},
	} {
		// Whatever looks at the environment finds no file.
		assert.Equal(t, c.presents, env.presentCertificate(&c.options) == nil, name)
		assert.Equal(t, c.trusts, env.trust(&c.options) == nil, name)
	}
}

func TestTheProgramsOwnIdentityComesBeforeTheEnvironments(t *testing.T) {
	env := natsCredentials(func(variable string) string { return map[string]string{natsToken: "the environment's"}[variable] })
	for name, o := range map[string]natsgo.Options{
		"nothing":      {},
		"User":         {User: "ada"},
		"Token":        {Token: "the program's"},
		"Nkey":         {Nkey: "key"},
		"UserInfo":     {UserInfo: func() (_, _ string) { return "", "" }},
		"TokenHandler": {TokenHandler: func() string { return "" }},
		"UserJWT":      {UserJWT: func() (string, error) { return "", nil }},
	} {
		require.NoError(t, env.identify(&o))
		assert.Equal(t, name == "nothing", o.Token == env(natsToken), name)
	}

	var o natsgo.Options
	env = func(variable string) string {
		return map[string]string{natsToken: "the environment's", jobenv.NATS: "nats://ada:hunter2@host"}[variable]
	}
	require.NoError(t, env.identify(&o))
	assert.Zero(t, o, "so does one in the URL")
}

func TestOnlyAServerThatTheVariablesDoNotReachIsTriedWithoutThem(t *testing.T) {
	first, second := absent.ServerError{Err: errors.New("first")}, absent.ServerError{Err: errors.New("second")}
	for _, c := range []struct {
		token string
		tries []error
		want  string
	}{
		{"", []error{first}, "first"},
		{"t", []error{first, second}, "first (the environment has NATS_TOKEN)"},
		{"t", []error{first, io.EOF}, "EOF"},
		{"t", []error{io.EOF}, "EOF (the environment has NATS_TOKEN)"},
	} {
		env, tried := natsCredentials(func(variable string) string { return map[string]string{natsToken: c.token}[variable] }), 0
		_, err := env.join(func(options ...nats.Option) (*nats.Transport, error) {
			assert.Len(t, options, 1-tried)
			tried++
			return nil, c.tries[tried-1]
		})
		assert.EqualError(t, err, c.want)
		assert.Len(t, c.tries, tried)
	}
}

func TestAnOutageIsLoggedAndTheProgramsOwnHandlersStillHearOfIt(t *testing.T) {
	url := natstest.Start(t).URL()
	for _, handler := range []string{"with the error", "without", "none"} {
		lines, logger := newLog()
		conns, j := make(chan *natsgo.Conn, 1), &joiner{config: config{logger: logger}, Env: jobenv.Env{Rank: 3}}
		transport, err := nats.Join(t.Context(), url, 0, 1, "s", nats.WithClient(func(o *natsgo.Options) error {
			o.ReconnectWait, o.ReconnectJitter = time.Millisecond, 0
			o.ConnectedCB = func(conn *natsgo.Conn) { conns <- conn }
			o.ClosedCB = func(*natsgo.Conn) { close(lines) }
			if handler != "none" {
				o.DisconnectedCB = func(*natsgo.Conn) { lines <- "without" }
				o.ReconnectedCB = func(*natsgo.Conn) { lines <- "back" }
			}
			if handler == "with the error" {
				o.DisconnectedErrCB = func(*natsgo.Conn, error) { lines <- handler }
			}
			return nil
		}), j.logOutages())
		require.NoError(t, err)

		require.NoError(t, (<-conns).ForceReconnect())
		lost, back := "level=WARN msg=\"NATS server lost\" rank=3 cause=<nil>\n", "level=INFO msg=\"NATS server reconnected\" rank=3 server="+url[len("nats://"):]+"\n"
		want := []string{lost, handler, back, "back"}
		if handler == "none" {
			want = []string{lost, back}
		}
		for _, line := range want {
			assert.Equal(t, line, <-lines)
		}
		require.NoError(t, transport.Close())
		for line := range lines {
			assert.Equal(t, handler, line, "to close is no outage")
		}
	}
}
