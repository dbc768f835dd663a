// Package sim runs workloads on the real messaging layer, and measures who is
// served and who starves.
//
// Start from [DefaultConfig], change what you like, and call [Run]. To try a
// policy of your own, set Config.Policy. To try a traffic pattern of your own,
// write a [Workload]: a function that makes a rank's first requests, and returns
// what the rank does with each message that it picks up. Or [Load] one from a
// file, which can also have sizes, open loops and distributions of times. Package lab
// puts a policy of your own into the command, with its sweeps and charts.
//
// By default time is virtual. Each rank is a pml.Endpoint on a simulated
// network, one goroutine drives them all, and the same Config always gives the
// same [Result]. Only the clock and the wires are modelled: every probe, receive
// and choice of a source is made by the code that applications link.
//
// With Config.Live the same workload runs on one goroutine for each rank, with
// blocking calls and the real clock. [RunRank] does that for one rank of a job
// of processes. A live rank spins through a service time under a millisecond, and
// sleeps through a longer one. Clocks are compared with rank 0's before each run.
//
// docs/simulator.md describes the model and the figures.
package sim
