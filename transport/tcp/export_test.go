package tcp

// Portable makes a transport work as it does on systems other than Linux.
func Portable() Option { return func(c *config) { c.portable = true } }
