// Package metrics gives a rank's [pml.Counters] to Prometheus. It is a package of its own so that
// only the programs that want Prometheus's client link it.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairmatch/fairmatch/pml"
)

type metric struct {
	desc    *prometheus.Desc
	kind    prometheus.ValueType
	read    func(pml.Counters) float64
	highest bool // over several ranks, rather than the sum
}

func newMetric[N int | uint64](kind prometheus.ValueType, name, help string, read func(pml.Counters) N) metric {
	return metric{desc: prometheus.NewDesc("fairmatch_"+name, help, nil, nil), kind: kind, read: func(c pml.Counters) float64 { return float64(read(c)) }}
}

func allMetrics() []metric {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	passedOver := newMetric(gauge, "max_bypass", "The most times that a message which still waits has been passed over.",
		func(c pml.Counters) int { return c.MaxBypass })
	passedOver.highest = true
	return []metric{
		newMetric(counter, "messages_sent_total", "Messages that flow control has let leave.", func(c pml.Counters) uint64 { return c.Sent }),
		newMetric(counter, "messages_received_total", "Messages received, or discarded with their communicator.", func(c pml.Counters) uint64 { return c.Received }),
		newMetric(counter, "peers_lost_total", "Peers that are known to have failed.", func(c pml.Counters) int { return c.PeersLost }),
		newMetric(gauge, "unexpected_messages", "Messages that have come and have not been received.", func(c pml.Counters) int { return c.Unexpected }),
		newMetric(gauge, "unexpected_bytes", "What unexpected messages take from the memory budget.", func(c pml.Counters) int { return c.UnexpectedBytes }),
		newMetric(gauge, "posted_receives", "Receives that wait for a message.", func(c pml.Counters) int { return c.Posted }),
		newMetric(gauge, "held_sends", "Sends that wait for room in their receiver's budget.", func(c pml.Counters) int { return c.Held }),
		newMetric(gauge, "blocked_goroutines", "Goroutines that sleep in a call.", func(c pml.Counters) int { return c.Blocked }),
		passedOver,
	}
}

type collector struct {
	ranks   []*pml.Endpoint
	metrics []metric
}

// NewCollector returns a collector of nine series with no labels, however many peers, tags and
// communicators there are. Of several ranks, as those of a World, it gives the sums, and the
// highest fairmatch_max_bypass. To tell ranks apart, register one for each through
// [prometheus.WrapRegistererWith].
//
// A scrape calls [pml.Endpoint.Counters] once for each rank.
func NewCollector(ranks ...*pml.Endpoint) prometheus.Collector {
	if slices.Contains(ranks, nil) {
		panic("metrics: an endpoint is nil") // here, and not in the goroutine of some later scrape
	}
	return collector{slices.Clone(ranks), allMetrics()}
}

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	for _, m := range c.metrics {
		descs <- m.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	values := make([]float64, len(c.metrics))
	for _, rank := range c.ranks {
		counters := rank.Counters()
		for i, m := range c.metrics {
			if m.highest {
				values[i] = max(values[i], m.read(counters))
			} else {
				values[i] += m.read(counters)
			}
		}
	}
	for i, m := range c.metrics {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, values[i])
	}
}
