// Package ruletest is the rules of docs/messaging.md as tests, together with
// failures that users of other libraries have reported, for any transport.
//
//	func TestRules(t *testing.T) {
//		ruletest.Run(t, func(t *testing.T, n int) ([]pml.Transport, func(rank int)) {
//			...
//		})
//	}
//
// Each test runs on a fresh job of up to six ranks, once for each way that a
// message can travel. To pick some:
//
//	go test -run 'TestRules/Rule08/rendezvous'
package ruletest
