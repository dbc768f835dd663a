package main

import "github.com/fairmatch/fairmatch/pml"

// pollingCases are for programs that loop round a call that does not block.
func pollingCases() []Case {
	return append(localCasesOf([]exchange{
		{"latency/iprobe", 2, polledRoundTrip(probeThenReceive)},
		{"latency/test", 2, polledRoundTrip(receiveThenTest)},
	}), selfCase("probemiss/fresh", 0, parkMessages, freshMiss), selfCase("probemiss/fresh", 60000, parkMessages, freshMiss))
}

// freshMiss is probeMiss with another tag each time, so the engine has to look.
func freshMiss(c *pml.Comm) func() {
	var probes int
	return func() {
		probes++
		_, found, err := c.Iprobe(pml.AnySource, liveTag+probes%manyTags)
		if check(err); found {
			panic("the probe found a message that nobody sent")
		}
	}
}

func polledRoundTrip(receive func(c *pml.Comm, in []byte)) func(*pml.Comm) func() {
	return func(c *pml.Comm) func() {
		out, in := buffers(c.Rank())
		if c.Rank() == 0 {
			return func() { check(c.Send(ctx, 1, liveTag, out[:small])); receive(c, in[:small]) }
		}
		return func() { receive(c, in[:small]); check(c.Send(ctx, 0, liveTag, out[:small])) }
	}
}

func probeThenReceive(c *pml.Comm, in []byte) {
	for {
		st, found, err := c.Iprobe(pml.AnySource, liveTag)
		if check(err); found {
			must(c.Recv(ctx, st.Source, st.Tag, in))
			return
		}
	}
}

func receiveThenTest(c *pml.Comm, in []byte) {
	for req := must(c.Irecv(1-c.Rank(), liveTag, in)); ; {
		_, done, err := req.Test()
		if check(err); done {
			return
		}
	}
}
