package hydrant

// The functions that glue.c calls for a type. Those for a connection are in connection.go.

// #cgo CFLAGS: -Wall -I${SRCDIR}/../c
// #include "glue.h"
import "C"

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

//export goDescribe
func goDescribe() *C.hydrant_plugin {
	// The host keeps all of this for as long as the process lives.
	plugin := C.new_plugin(C.CString(registered.name), C.CString(registered.version), C.size_t(len(registered.types)))
	if plugin == nil {
		return nil
	}
	for index, provided := range registered.types {
		info, err := json.Marshal(provided.info)
		if err != nil {
			// The host then says that the info cannot be read.
			logLine(C.HYDRANT_LOG_ERROR, fmt.Sprintf("%s: SelfTest is not JSON: %v", provided.name, err))
		}
		C.add_firehose(plugin, C.size_t(index), C.CString(string(info)),
			C.bool(provided.hasConnect), C.bool(provided.hasFeed), C.bool(provided.hasTrim), provided.reset != nil)
	}
	return plugin
}

//export goCheck
func goCheck(call *C.hydrant_call) C.hydrant_status {
	return guarded(call, func() error {
		config, err := configOf(call)
		if err != nil {
			return err
		}
		return answer(call, config.checked)
	})
}

//export goFeed
func goFeed(call *C.hydrant_call, records *C.hydrant_bytes, count C.size_t) C.hydrant_status {
	return guarded(call, func() error {
		config, err := configOf(call)
		if err != nil {
			return err
		}
		copies := make([][]byte, count)
		for index, record := range unsafe.Slice(records, count) {
			copies[index] = copyBytes(record)
		}
		return config.feed(copies)
	})
}

//export goTrim
func goTrim(call *C.hydrant_call) C.hydrant_status {
	return guarded(call, func() error {
		config, err := configOf(call)
		if err != nil {
			return err
		}
		return config.trim()
	})
}

//export goReset
func goReset(call *C.hydrant_call, handle *C.hydrant_services) C.hydrant_status {
	return guarded(call, func() error {
		var reset Reset
		context := &Context{services: services{handle: handle}}
		defer context.services.end()
		provided, err := typeOf(call)
		if err = errors.Join(err, read(call, "/argument", &reset), read(call, "/argument/source", context)); err != nil {
			return err
		}
		plan, err := provided.reset(reset, context)
		if err != nil {
			return err
		}
		return answer(call, planMessage(plan))
	})
}

// planMessage spells bytes as lists of numbers, where encoding/json would use Base64.
func planMessage(plan ResetPlan) any {
	entries := make([][]int, len(plan.SpoolEntries))
	for index, entry := range plan.SpoolEntries {
		entries[index] = make([]int, len(entry))
		for offset, value := range entry {
			entries[index][offset] = int(value)
		}
	}
	return struct {
		Steps        []string       `json:"steps,omitempty"`
		Changes      map[string]any `json:"changes,omitempty"`
		SpoolEntries [][]int        `json:"spoolEntries"`
	}{plan.Steps, plan.Changes, entries}
}

func typeOf(call *C.hydrant_call) (erasedType, error) {
	var name string
	if err := read(call, "/type", &name); err != nil {
		return erasedType{}, err
	}
	for _, provided := range registered.types {
		if provided.name == name {
			return provided, nil
		}
	}
	return erasedType{}, Configf("%s has no type %q", registered.name, name)
}

func configOf(call *C.hydrant_call) (configured, error) {
	var config json.RawMessage
	provided, err := typeOf(call)
	if err = errors.Join(err, read(call, "/config", &config)); err != nil {
		return configured{}, err
	}
	return provided.check(config)
}

// read leaves `into` alone if the request has no such value.
func read(call *C.hydrant_call, pointer string, into any) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	var text *C.char
	if status := C.host_get_json(call, pinText(&pins, pointer), &text); status != C.HYDRANT_OK {
		return hostError(status, "get_json")
	}
	return json.Unmarshal([]byte(C.GoString(text)), into)
}

func answer(call *C.hydrant_call, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	return hostError(C.host_set_answer(call, pinText(&pins, string(text))), "set_json")
}
