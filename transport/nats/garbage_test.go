package nats_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/fairmatch/fairmatch/internal/testkit/natstest"
)

// A forger is a client of the test's server without the job's secret. It answers
// each message of the job with spoiled copies, and with old ones.
type forger struct {
	conn *natsgo.Conn
	rand *rand.Rand

	mu   sync.Mutex
	seen []*natsgo.Msg
}

func startForger(t *testing.T, url string) *forger {
	conn, err := natsgo.Connect(url, natsgo.NoEcho())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	v := &forger{conn: conn, rand: rand.New(rand.NewPCG(1, 2))}
	_, err = conn.Subscribe("fairmatch.>", v.answer)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	return v
}

func (v *forger) answer(m *natsgo.Msg) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.seen = append(v.seen, m)
	flipped, falseRank := bytes.Clone(m.Data), bytes.Clone(m.Data)
	flipped[v.rand.IntN(len(flipped))] ^= 1 << v.rand.IntN(8)
	falseRank[1] ^= 2
	old := v.seen[v.rand.IntN(len(v.seen))]
	for _, data := range [][]byte{
		nil, pattern(v.rand.IntN(200)), bytes.Repeat([]byte{0xff}, 100),
		flipped, falseRank, m.Data[:v.rand.IntN(len(m.Data))], m.Data, old.Data,
	} {
		_ = v.conn.Publish(m.Subject, data) // it fails once the test is over
	}
	_ = v.conn.Publish(old.Subject, old.Data)
}

func TestGarbageOnTheJobsSubjectsDoesNoHarm(t *testing.T) {
	url := natstest.Start(t).URL()
	v := startForger(t, url)
	all := configs(url, 3)
	const text = "for the ranks' eyes only"
	for range 3 { // later runs also get the genuine messages of earlier ones
		ranks := comms(t, join(t, all))
		for i := range 200 {
			exchange(t, ranks[i%3], ranks[(i+1)%3], text+strconv.Itoa(i))
		}
		transfer(t, ranks, 300<<10)
		for _, c := range ranks {
			gone, _ := c.Departed()
			require.Empty(t, gone)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	require.Greater(t, len(v.seen), 200)
	for _, m := range v.seen {
		require.False(t, bytes.Contains(m.Data, []byte(text)) || bytes.Contains(m.Data, []byte(all[0].secret)))
	}
}

func TestReplayedFramesDoNotKeepADeadRankAlive(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL()
	v := startForger(t, url)
	all := configs(url, 2, hasty)
	var l leak
	l.install(&all[1])
	transports := join(t, all)
	stopClocks(t, transports)
	ranks := comms(t, transports)
	exchange(t, ranks[1], ranks[0], "last words")
	l.open.Store(true)
	recv, err := ranks[0].Irecv(1, 0, nil)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, m := range v.seen {
			_ = v.conn.Publish(m.Subject, m.Data)
		}
		for _, transport := range transports {
			transport.Elapse(hastyTimeout / 20)
		}
		var done bool
		_, done, err = recv.Test()
		return done
	}, time.Minute, hastyTimeout/20)
	requireFailed(t, err, 1, silence)
	l.open.Store(false)
}
