package rank

import (
	"fmt"
	"io"

	"github.com/fairmatch/fairmatch/internal/mpijob/rankfile"
	"github.com/fairmatch/fairmatch/internal/text/explain"
)

// starvedAt is the bypass, for each sender, beyond which audit calls a source starved.
// To import audit would add its tables of text to every rank's memory.
const starvedAt = 10

// summarize is all that an observed rank says when it has no folder: one line for
// each communicator on which it starved a sender.
func summarize(w io.Writer, file rankfile.File) {
	for _, c := range file.Comms {
		var starved int
		var worst rankfile.Source
		for _, s := range c.Sources {
			if s.Worst == nil || s.Worst.Count <= starvedAt*len(c.Sources) {
				continue
			}
			if starved++; starved == 1 || s.Worst.Count > worst.Worst.Count {
				worst = s
			}
		}
		if starved > 0 {
			fmt.Fprintf(w, "fairmatch: rank %d starved %s on communicator %d %q: a message from source %d with tag %d was passed over "+
				"at least %d times; for a full report, add --out FOLDER and run: fairmatch audit FOLDER\n",
				file.Rank, explain.Count(starved, "sender"), c.Number, c.Name, worst.Source, worst.Worst.Tag, worst.Worst.Count)
		}
	}
}
