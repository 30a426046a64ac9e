package hydrant

// #include "glue.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"sync"
	"unsafe"
)

// spoolReadBytes bounds the memory that one ReadSpool takes, beyond its first entry.
const spoolReadBytes = 4 << 20

// services keeps a goroutine that outlives its firehose from using what the host has freed.
type services struct {
	lock   sync.RWMutex
	handle *C.hydrant_services
}

func (s *services) use(function string, body func(*runtime.Pinner) C.hydrant_status) error {
	s.lock.RLock()
	defer s.lock.RUnlock()
	if s.handle == nil {
		return errors.New("the firehose is closed")
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	return hostError(body(&pins), function)
}

func (s *services) end() {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.handle = nil
}

// Infof writes a line to the host's log. Any goroutine may call it.
func Infof(format string, arguments ...any) {
	logLine(C.HYDRANT_LOG_INFO, fmt.Sprintf(format, arguments...))
}

// Warnf is [Infof] for a warning.
func Warnf(format string, arguments ...any) {
	logLine(C.HYDRANT_LOG_WARN, fmt.Sprintf(format, arguments...))
}

// Debugf is [Infof] for a line that only --verbose shows.
func Debugf(format string, arguments ...any) {
	logLine(C.HYDRANT_LOG_DEBUG, fmt.Sprintf(format, arguments...))
}

func logLine(level C.uint32_t, line string) {
	var pins runtime.Pinner
	defer pins.Unpin()
	C.host_log(level, pinText(&pins, registered.name), pinText(&pins, line))
}

// Gauge sets a gauge. Name it in snake_case, and keep the labels' values few.
func (c *Context) Gauge(name string, value float64, labels ...Field) {
	c.metric(C.HYDRANT_GAUGE, name, value, labels)
}

// Count adds to a counter. End its name in _total.
func (c *Context) Count(name string, amount float64, labels ...Field) {
	c.metric(C.HYDRANT_COUNTER, name, amount, labels)
}

func (c *Context) metric(kind C.uint32_t, name string, value float64, labels []Field) {
	// The metric of a closed firehose is of no use to anyone.
	_ = c.services.use("metric", func(pins *runtime.Pinner) C.hydrant_status {
		pinned, count := pinFields(pins, labels)
		C.host_metric(c.services.handle, kind, pinText(pins, name), pinned, count, C.double(value))
		return C.HYDRANT_OK
	})
}

// SpoolEntry is one entry of the spool, a durable log for a source that cannot be read again.
type SpoolEntry struct {
	// Position rises from entry to entry, with gaps.
	Position uint64
	Bytes    []byte
}

// AppendToSpool stores up to 65,536 entries durably, all or none, at consecutive positions, and returns the first.
// Acknowledge input only after that. After an error, the host fails the firehose's next call.
func (c *Context) AppendToSpool(entries ...[]byte) (uint64, error) {
	var first C.uint64_t
	err := c.services.use("spool_append", func(pins *runtime.Pinner) C.hydrant_status {
		pinned := make([]C.hydrant_bytes, len(entries))
		for index, entry := range entries {
			pinned[index] = pinBytes(pins, entry)
		}
		return C.host_spool_append(c.services.handle, unsafe.SliceData(pinned), C.size_t(len(pinned)), &first)
	})
	return uint64(first), err
}

// ReadSpool returns the next few entries at or after a position, and none at the spool's end.
func (c *Context) ReadSpool(from uint64) ([]SpoolEntry, error) {
	var read spoolRead
	handle := cgo.NewHandle(&read)
	defer handle.Delete()
	err := c.services.use("spool_read", func(*runtime.Pinner) C.hydrant_status {
		return C.host_spool_read(c.services.handle, C.uint64_t(from), C.uintptr_t(handle))
	})
	return read.entries, err
}

type spoolRead struct {
	entries []SpoolEntry
	bytes   int
}

//export goSpoolEntry
func goSpoolEntry(handle C.uintptr_t, position C.uint64_t, entry C.hydrant_bytes) C.hydrant_status {
	read := cgo.Handle(handle).Value().(*spoolRead)
	read.entries = append(read.entries, SpoolEntry{uint64(position), copyBytes(entry)})
	read.bytes += int(entry.length) + int(unsafe.Sizeof(SpoolEntry{}))
	if read.bytes >= spoolReadBytes {
		return C.HYDRANT_FULL
	}
	return C.HYDRANT_OK
}
