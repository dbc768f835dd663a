package nats

import (
	"fmt"
	"strings"
)

// A namespace is the start of all of a job's subjects.
type namespace string

// namespaceOf keeps a name in one token, and different names apart.
func namespaceOf(job string) namespace {
	var b strings.Builder
	b.WriteString("fairmatch.")
	for _, c := range []byte(job) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return namespace(b.String())
}

// bootstrap is where a rank takes join messages.
func (n namespace) bootstrap(rank int) string { return fmt.Sprintf("%s.join.%d", n, rank) }

// inbox is where a rank of one run takes frames.
func (n namespace) inbox(run token, rank int) string { return fmt.Sprintf("%s.%x.%d", n, run, rank) }
