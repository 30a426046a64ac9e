package hydrant

// #include "glue.h"
import "C"

import (
	"bytes"
	"runtime"
	"strings"
	"unsafe"
)

// The host copies all that it is given, so Go's memory need only be pinned during a call.

func pinBytes(pins *runtime.Pinner, data []byte) C.hydrant_bytes {
	if len(data) == 0 {
		return C.hydrant_bytes{}
	}
	pins.Pin(&data[0])
	return C.hydrant_bytes{data: unsafe.Pointer(&data[0]), length: C.size_t(len(data))}
}

// pinText replaces each NUL, which would cut the text short.
func pinText(pins *runtime.Pinner, text string) *C.char {
	return (*C.char)(pinBytes(pins, append([]byte(strings.ReplaceAll(text, "\x00", "\uFFFD")), 0)).data)
}

func pinFields(pins *runtime.Pinner, fields []Field) (*C.hydrant_field, C.size_t) {
	if len(fields) == 0 {
		return nil, 0
	}
	pinned := make([]C.hydrant_field, len(fields))
	for index, field := range fields {
		pinned[index] = C.hydrant_field{name: pinText(pins, field.Name), value: pinBytes(pins, []byte(field.Value))}
	}
	pins.Pin(&pinned[0])
	return &pinned[0], C.size_t(len(pinned))
}

func copyBytes(lent C.hydrant_bytes) []byte {
	return bytes.Clone(unsafe.Slice((*byte)(lent.data), lent.length))
}
