package trace

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRecorderNumbersMessagesAndAnswersWithTheOldestOfAStream(t *testing.T) {
	var out strings.Builder
	r, s := NewRecorder(&out), Stream{Source: 2, Tag: 0}
	assert.EqualValues(t, 1, r.Answer(Op{Kind: Post, Comm: 3, Source: Any, Tag: Any, AwaitsCollect: true}, Stream{}, false))
	r.Arrive(3, s, 1, 1)
	r.Write(Op{Kind: Collect, ID: 1})
	r.Arrive(4, s, 0, None)
	r.Arrive(3, s, 0, None)
	r.Arrive(3, s, 0, None)
	assert.Zero(t, r.Answer(Op{Kind: Probe, Comm: 3, Source: 2}, s, true))
	r.Answer(Op{Kind: Mprobe, Comm: 3, Source: 2}, s, true)
	assert.EqualValues(t, 2, r.Answer(Op{Kind: Post, Comm: 3, Source: 2}, s, true))
	r.Write(Op{Kind: Cancel, ID: 2})
	require.NoError(t, r.Flush())
	assert.Equal(t, `{"op":"post","comm":3,"source":"any","tag":"any","id":1,"match":null,"awaits_collect":true}
{"op":"arrive","comm":3,"source":2,"tag":0,"id":1,"size":1,"match":1}
{"op":"cancel","id":1,"cancelled":false,"collect":true}
{"op":"arrive","comm":4,"source":2,"tag":0,"id":2,"match":null}
{"op":"arrive","comm":3,"source":2,"tag":0,"id":3,"match":null}
{"op":"arrive","comm":3,"source":2,"tag":0,"id":4,"match":null}
{"op":"probe","comm":3,"source":2,"tag":0,"match":3}
{"op":"mprobe","comm":3,"source":2,"tag":0,"match":3}
{"op":"post","comm":3,"source":2,"tag":0,"id":2,"match":4}
{"op":"cancel","id":2,"cancelled":false}
`, out.String())

	r.Forget(4)
	assert.Equal(t, map[int]map[Stream][]int64{3: {}}, r.waiting, "it keeps nothing of what has gone")
}

func TestFlushReportsAFailedWriteAndANilRecorderDoesNothing(t *testing.T) {
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	r := NewRecorder(closed)
	r.Write(Op{Kind: Cancel})
	assert.EqualError(t, r.Flush(), "write the trace: io: read/write on closed pipe")

	r = nil
	r.Forget(0)
	assert.NoError(t, r.Flush())
}
