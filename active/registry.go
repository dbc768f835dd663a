package active

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// A registry is the handlers of a run. They are numbered in order of name, so
// ranks that have the same ones agree on the numbers.
type registry struct {
	handlers []*handler
	numbers  map[*handler]uint32
}

func newRegistry(given []AnyHandler) (registry, error) {
	g := registry{numbers: map[*handler]uint32{}}
	for i, typed := range given {
		if typed == nil || typed.untyped() == nil || typed.untyped().deliver == nil {
			return g, fmt.Errorf("handler %d of %d was not made by NewHandler or NewSliceHandler", i+1, len(given))
		}
		g.handlers = append(g.handlers, typed.untyped())
	}
	slices.SortFunc(g.handlers, func(a, b *handler) int { return cmp.Compare(a.name, b.name) })
	for i, h := range g.handlers {
		if h.err != nil {
			return g, fmt.Errorf("handler %q: %w", h.name, h.err)
		}
		if i > 0 && h.name == g.handlers[i-1].name {
			return g, fmt.Errorf("two handlers are named %q", h.name)
		}
		g.numbers[h] = uint32(i)
	}
	return g, nil
}

// A signature is what ranks must agree on to understand each other's batches.
type signature struct {
	BigEndian bool
	Layouts   map[string]string // by the handler's name, quoted
}

func (g registry) signature() *signature {
	s := &signature{BigEndian: binary.NativeEndian.Uint16([]byte{0, 1}) == 1, Layouts: map[string]string{}}
	for _, h := range g.handlers {
		s.Layouts[fmt.Sprintf("%q", h.name)] = h.layout
	}
	return s
}

// compare names the first difference between this rank's signature and another's.
func (s *signature) compare(rank int, other *signature) error {
	if s.BigEndian != other.BigEndian {
		return fmt.Errorf("its byte order is not that of rank %d", rank)
	}
	names := maps.Clone(s.Layouts)
	maps.Copy(names, other.Layouts)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		switch own, theirs := s.Layouts[name], other.Layouts[name]; {
		case own == "":
			return fmt.Errorf("it has no handler %s, but rank %d has", name, rank)
		case theirs == "":
			return fmt.Errorf("it has a handler %s, but rank %d has not", name, rank)
		case own != theirs:
			return fmt.Errorf("its handler %s takes %s, but that of rank %d takes %s", name, own, rank, theirs)
		}
	}
	return nil
}
