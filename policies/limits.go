package policies

// freeLimit bounds each of a scheduler's free lists, and so the number of
// patterns that can come and go without allocation.
const freeLimit = 256
