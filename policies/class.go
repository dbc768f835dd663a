package policies

// A class is the waiting sources of one group, or of one priority. They take turns
// in order of rank, from the first to arrive. The cursor is always on one of them,
// so the class has a single candidate, which changes only when it is taken.
type class struct {
	waiting rankSet
	cursor  int
}

func (c *class) empty() bool { return c.waiting.len == 0 }

// add reports whether the source is the only one.
func (c *class) add(source int, pool *bitmapPool) (first bool) {
	if first = c.empty(); first {
		c.cursor = source
	}
	c.waiting.add(source, pool)
	return first
}

// moveOn ends the turn of the source that the cursor was on. The class must not
// be empty.
func (c *class) moveOn() { c.cursor = c.waiting.from(uint(c.cursor) + 1) }
