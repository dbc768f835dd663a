package policies

import "fmt"

// checkRanks is match.Ranked's ValidateSize, for a policy's settings by rank.
func checkRanks[V any](policy, setting string, byRank map[int]V, size int) error {
	highest := -1
	for rank := range byRank {
		highest = max(highest, rank)
	}
	if highest >= size {
		return fmt.Errorf("policy %s has %s for rank %d, which does not exist: want 0 to %d", policy, setting, highest, size-1)
	}
	return nil
}

// renumber is match.Ranked's Renumber, likewise.
func renumber[V any](byRank map[int]V, old []int) map[int]V {
	renumbered := map[int]V{}
	for rank, was := range old {
		if setting, ok := byRank[was]; ok {
			renumbered[rank] = setting
		}
	}
	return renumbered
}
