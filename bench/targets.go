package main

import "github.com/fairmatch/fairmatch/bench/internal/figures"

// speedUps are the least that results.speedUp should be.
var speedUps = map[row]float64{
	{"unexpected", 0}: 2, {"unexpected", 256}: 4, {"unexpected", 4096}: 60, {"unexpected", 60000}: 1500,
	{"anysource", 0}: 2, {"anysource", 256}: 4, {"anysource", 4096}: 60, {"anysource", 60000}: 1500,
	{"posted", 0}: 1.2, {"posted", 4096}: 60,
	{"persistent", 0}: 1.8,
	{"probemiss", 0}:  1.2, {"probemiss", 4096}: 300,
	{"latency", 0}: 1.2, {"rate", 0}: 1.2, {"bandwidth", 0}: 1.5,
	{"latency/tcp", 0}: 0.7, {"rate/tcp", 0}: 10, {"bandwidth/tcp", 0}: 0.9,
}

// A limit is a figure that should be no higher than most.
type limit struct {
	what     string
	measured figures.Series
	most     float64 // or 0, if it is only reported
}

func (r *results) limits() (limits []limit) {
	we := func(name string, depth int) figures.Series { return r.best(row{name, depth}, ours) }
	for _, name := range []string{"unexpected", "anysource", "anytag", "probemiss", "posted"} {
		limits = append(limits, limit{"`" + name + "`, depth 60,000 over depth 0", we(name, 60000).Over(we(name, 0)), 1.5})
	}
	const roundRobin = "backlog/round-robin"
	return append(limits,
		limit{"`engine` over the best single-threaded `unexpected`", we("engine", 0).Over(r.best(row{"unexpected", 0}, openMPISingle, mpichSingle)), 0.5},
		limit{"Round-robin over lowest-rank, 256 sources", we(roundRobin, 256).Over(we("backlog/lowest-rank", 256)), 1.1},
		limit{"Round-robin, 256 sources over one", we(roundRobin, 256).Over(we(roundRobin, 1)), 1.5},
		limit{"Round-robin, 65,536 sources over 256", we(roundRobin, 65536).Over(we(roundRobin, 256)), 5},
		limit{"Bytes for a waiting message that shares its source and tag", we("bytes/message", 0), 128},
		limit{"Bytes for one with a tag of its own", we("bytes/lone-message", 0), 400},
		limit{"Bytes for an idle peer, at both ends together", we("bytes/idle-peer", 0), 0},
		limit{"Bytes left after a burst of a million tags", we("bytes/after-burst", 0), 16 << 20},
	)
}
