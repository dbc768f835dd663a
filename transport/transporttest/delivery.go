package transporttest

import (
	"reflect"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/fairmatch/fairmatch/pml"
)

// The scripts in which no rank leaves.

// floodPackets of the largest size are more than a network's buffers hold.
const floodPackets = 128

func everySize(j *job) {
	j.startAll()
	j.eachLink(func(src, dst int) {
		// One at a time first: a lone packet must not wait for company.
		j.send(src, dst, 0)
		j.awaitLink(src, dst)
	})
	for size := 1; size <= pml.MaxPayload; size *= 2 {
		j.send(0, 1, size-1)
		j.send(0, 1, size)
		j.send(0, 1, min(size+1, pml.MaxPayload))
	}
	j.awaitAll()
}

// burst sends mostly small packets, which could overtake the large ones.
func burst(j *job, src, dst, packets int) {
	for i := range packets {
		size := i * 7 % 300
		if i%100 == 1 {
			size = pml.MaxPayload >> (i / 100 % 5)
		}
		j.send(src, dst, size)
	}
}

func beforeStart(j *job) {
	j.start(1)
	j.start(2)
	burst(j, 1, 0, 50)
	burst(j, 2, 0, 50)
	time.Sleep(50 * time.Millisecond) // let them get as far as they can
	j.start(0)
	burst(j, 1, 0, 50)
	j.awaitAll()
}

// bursts has each pair of ranks make first contact from both sides at once.
func bursts(j *job) {
	j.startAll()
	n := len(j.ranks)
	j.together(n*n, func(i int) {
		if src, dst := i/n, i%n; src != dst {
			burst(j, src, dst, 500)
		}
	})
	j.awaitAll()
}

func sharedSender(j *job) {
	j.startAll()
	j.together(8, func(int) { burst(j, 0, 1, 300) })
	j.awaitAll()
}

// sendsFromReceiver has each packet answered, and passed round a ring.
func sendsFromReceiver(j *job) {
	const rounds = 50
	for _, r := range j.ranks {
		r.onPacket = func(p *packet) {
			if p.size > 0 {
				j.trySend(r.id, p.src, 0)
				j.trySend(r.id, (r.id+1)%len(j.ranks), p.size-1)
			}
		}
	}
	j.startAll()
	j.together(len(j.ranks), func(src int) { j.send(src, (src+1)%len(j.ranks), rounds) })
	j.await(func() bool {
		delivered := 0
		j.eachLink(func(src, dst int) {
			l := &j.ranks[dst].from[src]
			l.missing()
			delivered += l.oldest
		})
		return delivered == len(j.ranks)*(2*rounds+1)
	}, "a packet that a Receiver sent has not been delivered")
}

func flood(j *job, src, dst int) {
	for range floodPackets {
		j.send(src, dst, pml.MaxPayload)
	}
}

func absentPeer(j *job) {
	j.start(0)
	flood(j, 0, 1)
	j.start(1)
	j.awaitAll()
}

func stalledPeer(j *job) {
	sent := make(chan struct{})
	j.ranks[1].onPacket = func(p *packet) {
		if p.size > 0 && !insideSend() {
			<-sent
		}
	}
	j.startAll()
	j.send(0, 1, 0)
	j.awaitAll()
	go func() {
		// If Send hangs, let the job close all the same.
		defer close(sent)
		l := &j.ranks[1].from[0]
		j.await(func() bool { return len(l.packets) > floodPackets && l.packets[floodPackets].returned != 0 },
			"rank 1 is not reading")
	}()
	flood(j, 0, 1)
	j.awaitAll()
}

// insideSend reports whether the caller was reached from Send by direct call.
// To hold up such a delivery would be to hold up the sender.
func insideSend() bool {
	send := runtime.FuncForPC(reflect.ValueOf((*job).trySend).Pointer()).Name()
	var callers [256]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, more := frames.Next()
		if frame.Function == send || !more {
			return frame.Function == send
		}
	}
}

func refusedSource(j *job) {
	r := j.ranks[0]
	r.unwanted = []int{1}
	j.startAll()
	j.send(1, 0, pml.MaxPayload)
	j.await(func() bool { return r.refused > 0 }, "a packet from rank 1 to rank 0 has not been delivered")
	burst(j, 1, 0, 10)
	burst(j, 2, 0, 100)
	burst(j, 0, 2, 100)
	j.awaitLink(2, 0)
	j.awaitLink(0, 2)
}

func polling(j *job) {
	var pollers []pml.Poller
	for _, r := range j.ranks {
		if p, ok := r.transport.(pml.Poller); ok {
			pollers = append(pollers, p)
		}
	}
	if pollers == nil {
		return
	}
	j.startAll()
	poll := func(p pml.Poller, rest bool) {
		defer j.during("Poll or Rest has not returned")()
		for range 32 {
			p.Poll()
		}
		if rest {
			p.Rest()
		}
	}

	var sent atomic.Bool
	j.together(1+2*len(pollers), func(i int) {
		if i == 0 {
			defer sent.Store(true)
			j.eachLink(func(src, dst int) { burst(j, src, dst, 300) })
			return
		}
		for round := 0; round < 1000 && !sent.Load(); round++ {
			poll(pollers[i%len(pollers)], round%8 == 0)
			runtime.Gosched()
		}
	})
	j.awaitAll()

	// A wait that ends while it polls does not say so.
	for _, rest := range []bool{false, true} {
		j.eachLink(func(src, dst int) {
			for _, p := range pollers {
				poll(p, rest)
			}
			j.send(src, dst, 8)
			j.awaitLink(src, dst)
		})
	}
	j.closeAll()
	for _, p := range pollers {
		poll(p, true) // a wait may still be spinning when its rank closes
	}
}
