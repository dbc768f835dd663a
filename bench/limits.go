package main

import "github.com/fairmatch/fairmatch/bench/internal/figures"

// A limit is a figure that should be no higher than most.
type limit struct {
	what     string
	measured figures.Series
	most     float64 // or 0, if it is only reported
}

func (r *results) limits() (limits []limit) {
	we := func(name string, depth int) figures.Series { return r.best(row{name, "", depth}, goroutines) }
	bytes := func(name string) figures.Series { return r.best(row{name, heap, 0}, goroutines) }
	for _, name := range []string{"unexpected", "anysource", "anytag", "probemiss", "posted"} {
		limits = append(limits, limit{"`" + name + "`, depth 60,000 over depth 0", we(name, 60000).Over(we(name, 0)), 1.5})
	}
	for _, name := range []string{"allreduce", "bcast"} {
		limits = append(limits, limit{"`" + name + "`, 10,000 ranks over 1,000", we(name+"/ranks", 10000).Over(we(name+"/ranks", 1000)), 20})
	}
	const roundRobin = "backlog/round-robin"
	return append(limits,
		limit{"`engine` over the best single-threaded `unexpected`", we("engine", 0).Over(r.best(row{name: "unexpected"}, openMPISingle, mpichSingle)), 0.5},
		limit{"Round-robin over lowest-rank, 256 sources", we(roundRobin, 256).Over(we("backlog/lowest-rank", 256)), 1.1},
		limit{"Round-robin, 256 sources over one", we(roundRobin, 256).Over(we(roundRobin, 1)), 1.5},
		limit{"Round-robin, 65,536 sources over 256", we(roundRobin, 65536).Over(we(roundRobin, 256)), 5},
		limit{"Age-ordered over round-robin, 256 sources", we("backlog/age-ordered", 256).Over(we(roundRobin, 256)), 1.5},
		limit{"Weighted over round-robin, 256 sources", we("backlog/weighted", 256).Over(we(roundRobin, 256)), 1.5},
		limit{"Bytes for a waiting message that shares its source and tag", bytes("message"), 128},
		limit{"Bytes for one with a tag of its own", bytes("lone-message"), 400},
		limit{"Bytes for an idle peer, at both ends together", bytes("idle-peer"), 0},
		limit{"Bytes left after a burst of a million tags", bytes("after-burst"), 16 << 20},
	)
}
