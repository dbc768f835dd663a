package transporttest

import (
	"sync"
	"time"
)

// The scripts in which a rank closes.

// awaitClose returns once rank has heard that peer closed, as it must if they
// were in contact before.
func awaitClose(j *job, rank, peer int) {
	j.awaitLeft(rank, peer)
	j.locked(func() {
		r := j.ranks[rank]
		if p := r.from[peer].missing(); p != nil {
			j.fail("Left came without %v, which Send had accepted before Close", p)
		}
		if !r.toldOfClose(peer) {
			j.fail("Left gave rank %d a cause, though rank %d had closed in order", rank, peer)
		}
	})
}

func closeAfterBurst(j *job) {
	j.startAll()
	burst(j, 1, 0, 1000)
	j.close(1)
	awaitClose(j, 0, 1)
}

// closeTellsPeers closes rank 0. Rank 1 has only sent to it, rank 2 has only
// heard from it, and rank 3 first sends to it afterwards.
func closeTellsPeers(j *job) {
	j.ranks[1].onLeft = func(peer int) {
		if peer == 0 {
			j.trySend(1, 0, 8)
			j.trySend(1, 2, 8)
		}
	}
	j.startAll()
	j.send(1, 0, 8)
	j.send(0, 2, 8)
	j.awaitAll()
	j.close(0)
	awaitClose(j, 1, 0)
	awaitClose(j, 2, 0)
	j.send(2, 0, 8)
	j.send(0, 2, 8) // on a closed transport, so it must not follow Left

	// A rank that had no contact with it may be unable to tell closing from dying.
	j.send(3, 0, 8)
	j.awaitLeft(3, 0)

	j.await(func() bool { return len(j.ranks[2].from[1].packets) > 0 }, "Left has not returned")
	j.send(2, 1, 8)
	j.awaitLink(1, 2)
	j.awaitLink(2, 1)
}

// closeDuringDelivery holds a delivery open, so that a Close which does not wait
// for it is caught every time.
func closeDuringDelivery(j *job) {
	var begun bool
	var hold sync.Once
	j.ranks[0].onPacket = func(*packet) {
		hold.Do(func() {
			j.locked(func() { begun = true })
			time.Sleep(200 * time.Millisecond)
		})
	}
	j.startAll()
	j.together(2, func(i int) {
		if i == 1 {
			burst(j, 1, 0, 10)
			return
		}
		j.await(func() bool { return begun }, "a packet from rank 1 to rank 0 has not been delivered")
		j.close(0)
	})
}

// closeDuringSends closes rank 0 while packets flow to it and from it.
func closeDuringSends(j *job) {
	j.startAll()
	links := [][2]int{{1, 0}, {2, 0}, {0, 1}, {0, 1}, {1, 2}}
	for _, l := range links {
		j.send(l[0], l[1], 8)
	}
	j.awaitAll()
	j.together(len(links), func(i int) {
		burst(j, links[i][0], links[i][1], 200)
		if i == 0 {
			j.close(0)
		}
		burst(j, links[i][0], links[i][1], 200)
	})
	j.awaitLeft(1, 0)
	j.awaitLeft(2, 0)
	j.awaitLink(1, 2)
}
