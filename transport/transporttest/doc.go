// Package transporttest checks that a [pml.Transport] keeps its promises.
//
// Give [Check] a function that makes the transports of one job:
//
//	func TestTransport(t *testing.T) {
//		transporttest.Check(t, mine.NewJob)
//	}
//
// It makes a fresh job of up to four ranks for each promise, and drives them
// through the Transport interface alone:
//
//   - Packets of every size arrive once, whole and in order, also when they were
//     sent before their destination started, by many goroutines at once, or by
//     the Receiver's own methods.
//   - Send neither keeps nor changes the payload, and does not wait for a peer
//     that has not started or is not reading.
//   - A source that the Receiver refuses does not hold up the others.
//   - Close delivers what was accepted. Peers then hear that the rank has left,
//     and never that one has left which has not.
//   - After Close the Receiver is not called, and no goroutine remains.
//   - A [pml.Poller] keeps all this whether it is polled or not.
//
// Run it under the race detector too. It cannot cut a wire, so test how your
// transport reports a peer that dies.
package transporttest
