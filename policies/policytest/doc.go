// Package policytest checks any [match.Policy], in one call:
//
//	func TestPolicy(t *testing.T) {
//		policytest.Check(t, myPolicy{}, policytest.Promises{
//			MaxBypass:   func(senders int) int { return senders - 1 },
//			ProbesAgree: true,
//		})
//	}
//
// [Check] puts the policy in real engines and runs generated programs on them:
// arrivals, probes and receives, with and without wildcards, on several tags and
// two communicators. Most have up to 8 sources, and a few over 1,000. The
// programs loop, since short random ones hide starvation, and a loop runs on for
// as long as some source's lot is getting worse. None posts a receive ahead of
// its message, because no policy hears of those. Where the promises name ranks in
// groups, or tags with priorities, the programs use those.
//
// The kit's own model of the queues judges each answer. It always checks
// safety: the policy names only sources that have a message waiting, never
// panics or hangs, shares no state between communicators, and is
// [match.Memoryless] if it says so. It also checks whichever [Promises] you claim.
// A failure is shrunk and told as a story of a few steps, and [WithTraceFile]
// writes it as a trace for "fairmatch audit" and "fairmatch replay".
//
// A pass is evidence and not proof. [WithSeed] and [WithPrograms] widen the
// search. These are its limits, beside those that [Promises] gives:
//
//   - A few programs run until a 16-bit count of messages or a 32-bit count of
//     bytes wraps. Wider counts are not tried.
//   - A debt that is paid off in the end is not starvation. MaxBypass or Shares
//     catches that.
//   - A lottery whose odds are out by less than a tenth can pass. Its rate of false
//     alarms is a bound from theory, which this package's tests sample with
//     -run FalseAlarms -whole -seeds 30.
//   - State is found to be shared when another communicator's traffic changes an
//     answer, or when answers vary and a field of the policy changes with no lock.
//
// docs/writing-policies.md shows how to write a policy and read a story.
package policytest
