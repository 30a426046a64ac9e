package hydrant

// #include "glue.h"
import "C"

import (
	"errors"
	"runtime"
	"time"
)

// Record is bytes that the host parses with the spec's input format, and what is known about them.
type Record struct {
	Bytes []byte
	// Origin is where it came from, for messages and rejects: a file, a partition. Runs of one origin are faster.
	Origin string
	// Position is its place in its origin. It counts only if there is an Origin. For lines, the number of the first.
	Position uint64
	// Time is when it reached the source: the field source.time. If it is zero, that is now.
	Time time.Time
	// Unreadable, unless it is empty, makes it a reject with this reason.
	Unreadable string
	// Side holds fields that are not in the bytes, such as a key. The host drops those that the spec does not read.
	Side []Field
	// IsJSON says that it is one JSON object, whatever format and encoding the spec names.
	IsJSON bool
	// IsLines says that it is many records as whole lines, which the host splits on all cores.
	IsLines bool
}

// Field is a record's side field, or a metric's label.
type Field struct {
	Name, Value string
}

// Batch takes the records of one Fill. It is good only until that returns, and for one goroutine at a time.
type Batch struct {
	call   *C.hydrant_call
	isFull bool
}

// IsFull says that it is time to return. More records are still taken, such as the rest of a transaction.
func (b *Batch) IsFull() bool { return b.isFull }

// Push copies a record in. The next Commit must cover it.
func (b *Batch) Push(record Record) error {
	if b.call == nil {
		return errors.New("a batch was used after its Fill had returned")
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	pushed := C.hydrant_record{size: C.sizeof_hydrant_record, bytes: pinBytes(&pins, record.Bytes)}
	pushed.side, pushed.side_count = pinFields(&pins, record.Side)
	if record.Origin != "" {
		pushed.origin, pushed.position = pinText(&pins, record.Origin), C.uint64_t(record.Position)
		pushed.flags |= C.HYDRANT_RECORD_POSITION
	}
	if !record.Time.IsZero() {
		pushed.time = C.int64_t(record.Time.UnixMilli())
		pushed.flags |= C.HYDRANT_RECORD_TIME
	}
	if record.Unreadable != "" {
		pushed.unreadable = pinText(&pins, record.Unreadable)
	}
	if record.IsJSON {
		pushed.flags |= C.HYDRANT_RECORD_JSON
	}
	if record.IsLines {
		pushed.flags |= C.HYDRANT_RECORD_LINES
	}
	status := C.host_push(b.call, &pushed)
	b.isFull = status != C.HYDRANT_OK
	return hostError(status, "push")
}
