package trace

// BypassesPerSender is how often a message may be passed over, for each sender, before that counts as
// starvation in an audit, a simulation or an inspection. Round-robin does so at most once. Ten times
// that leaves room for a policy that is fair only on average.
const BypassesPerSender = 10
