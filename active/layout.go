package active

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"
)

// layoutOf spells out how t lies in memory, such that types with one layout can
// stand for each other. It refuses a type whose bytes would mean nothing in
// another process.
func layoutOf(t reflect.Type) (string, error) {
	switch t.Kind() {
	case reflect.Int, reflect.Uint:
		return fmt.Sprintf("%v%d", t.Kind(), t.Bits()), nil
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64,
		reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128, reflect.Bool:
		return t.Kind().String(), nil
	case reflect.Array:
		element, err := layoutOf(t.Elem())
		return fmt.Sprintf("[%d]%s", t.Len(), element), err
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			field, err := layoutOf(f.Type)
			if err != nil {
				return "", fmt.Errorf("field %s: %w", f.Name, err)
			}
			fields = append(fields, f.Name+" "+field)
		}
		// The size tells apart machines that pad differently.
		return fmt.Sprintf("{%s} (%d bytes)", strings.Join(fields, "; "), t.Size()), nil
	}
	return "", fmt.Errorf("%v cannot travel as its bytes: use numbers, bools, arrays and structs, "+
		"or NewSliceHandler for a message of varying length", t)
}

func sizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

func bytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

func contentsOf[E any](s []E) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*sizeOf[E]())
}
