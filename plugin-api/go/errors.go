package hydrant

// #include "glue.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
)

// Retryf makes an error that may pass, as an outage does. The host drops all since the last commit, closes the
// firehose, waits and connects again. An error that wraps neither this nor one from [Configf] stops the job.
func Retryf(format string, arguments ...any) error {
	return failure{C.HYDRANT_RETRY, fmt.Errorf(format, arguments...)}
}

// Configf makes an error that says that the config must change, as for a wrong password. Start it with the key.
func Configf(format string, arguments ...any) error {
	return failure{C.HYDRANT_CONFIG, fmt.Errorf(format, arguments...)}
}

type failure struct {
	status C.hydrant_status
	error
}

func (f failure) Unwrap() error { return f.error }

// hostError is the error for a host function's status. The host has noted the cause, and reports that one.
func hostError(status C.hydrant_status, function string) error {
	if status >= 0 {
		return nil
	}
	return failure{status, fmt.Errorf("the host's %s failed", function)}
}

// guarded runs the author's code, and gives its error or its panic to the host.
func guarded(call *C.hydrant_call, body func() error) (status C.hydrant_status) {
	fail := func(status C.hydrant_status, message string) C.hydrant_status {
		var pins runtime.Pinner
		defer pins.Unpin()
		return C.host_fail(call, status, pinText(&pins, message))
	}
	defer func() {
		if cause := recover(); cause != nil {
			logLine(C.HYDRANT_LOG_DEBUG, string(debug.Stack()))
			status = fail(C.HYDRANT_STOP, fmt.Sprintf("the plugin panicked: %v (--verbose shows where)", cause))
		}
	}()
	err := body()
	if err == nil {
		return C.HYDRANT_OK
	}
	known := failure{status: C.HYDRANT_STOP}
	errors.As(err, &known)
	return fail(known.status, err.Error())
}
