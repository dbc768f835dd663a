// Gobench is the Go side of the comparison, as mpibench.c is MPI's.
//
//	gobench SOCKET SUITE
//
// Package bench runs it, and ../player.go has what the two say over the socket.
package main

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"time"
)

// A measurement gives the figure of one row of the table.
type measurement struct {
	Key
	measure func(steps int) (figure float64, spent time.Duration)
}

var suites = map[string]func() []measurement{
	"fairmatch": times(ourCases),
	"job":       times(jobCases),
	"nats":      times(natsCases),
	"bare-nats": times(bareNATSCases),
	"channel":   times(channelCases),
	"select":    times(selectCases),
	"slice":     times(sliceCases),
	"memory":    footprints,
}

func ourCases() []Case {
	return slices.Concat(matchingCases(), localCasesOf(exchanges), pollingCases(), scaleCases())
}

func times(cases func() []Case) func() []measurement {
	return func() (all []measurement) {
		for _, c := range cases() {
			all = append(all, measurement{c.Key, c.measure})
		}
		return all
	}
}

func main() {
	if len(os.Args) != 3 || suites[os.Args[2]] == nil {
		fmt.Fprintf(os.Stderr, "usage: gobench SOCKET SUITE, with one of the suites %v\n", slices.Sorted(maps.Keys(suites)))
		os.Exit(2)
	}
	suite, conn := suites[os.Args[2]](), must(net.Dial("unix", os.Args[1]))
	for _, m := range suite {
		must(fmt.Fprintln(conn, m.Name, m.Depth))
	}
	must(fmt.Fprintln(conn))

	for orders := bufio.NewScanner(conn); orders.Scan(); {
		var key Key
		var steps int
		must(fmt.Sscan(orders.Text(), &key.Name, &key.Depth, &steps))
		figure, spent := suite[slices.IndexFunc(suite, func(m measurement) bool { return m.Key == key })].measure(steps)
		must(fmt.Fprintln(conn, figure, spent.Nanoseconds()))
	}
}
