package hydrant

// The functions that glue.c calls for a connection.

// #include "glue.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"time"
)

type connection struct {
	firehose Firehose
	context  *Context
	// progress is asked for at the end of each fill, where a panic can be reported.
	progress C.uint32_t
	// committers has each commit's Then, nil or not, since the host announces each commit once and in order.
	committers []func() error
	// isBroken says that a committer panicked. The host only warns of a committer's failure, so the next fill reports it.
	isBroken bool
}

var (
	states     = map[State]C.hydrant_status{Ready: C.HYDRANT_OK, Idle: C.HYDRANT_IDLE, Ended: C.HYDRANT_ENDED}
	progresses = map[Progress]C.uint32_t{
		Boundary:       C.HYDRANT_BOUNDARY,
		MidTransaction: C.HYDRANT_MID_TRANSACTION,
		CommitNow:      C.HYDRANT_COMMIT_NOW,
	}
)

func connectionOf(self C.uintptr_t) *connection {
	return cgo.Handle(self).Value().(*connection)
}

//export goConnect
func goConnect(call *C.hydrant_call, handle *C.hydrant_services, self *C.uintptr_t) C.hydrant_status {
	context := &Context{services: services{handle: handle}}
	status := guarded(call, func() error {
		config, err := configOf(call)
		if err = errors.Join(err, read(call, "", context)); err != nil {
			return err
		}
		firehose, err := config.connect(context)
		if err == nil {
			*self = C.uintptr_t(cgo.NewHandle(&connection{firehose: firehose, context: context}))
		}
		return err
	})
	if status != C.HYDRANT_OK {
		context.services.end()
	}
	return status
}

//export goFill
func goFill(call *C.hydrant_call, self C.uintptr_t, timeoutMillis C.uint32_t) C.hydrant_status {
	open, batch := connectionOf(self), &Batch{call: call}
	defer func() { batch.call = nil }()
	var reported C.hydrant_status
	status := guarded(call, func() error {
		if open.isBroken {
			return errors.New("the plugin panicked in a committer")
		}
		state, err := open.firehose.Fill(batch, time.Duration(timeoutMillis)*time.Millisecond)
		if err != nil {
			return err
		}
		progress := Boundary
		if transactional, is := open.firehose.(Transactional); is {
			progress = transactional.Progress()
		}
		var isState, isProgress bool
		reported, isState = states[state]
		open.progress, isProgress = progresses[progress]
		if !isState || !isProgress {
			return fmt.Errorf("the state %d or the progress %d is unknown", state, progress)
		}
		return nil
	})
	if status != C.HYDRANT_OK {
		return status
	}
	return reported
}

//export goProgress
func goProgress(self C.uintptr_t) C.uint32_t {
	return connectionOf(self).progress
}

//export goCommit
func goCommit(call *C.hydrant_call, self C.uintptr_t) C.hydrant_status {
	open := connectionOf(self)
	return guarded(call, func() error {
		commit, err := open.firehose.Commit()
		if err == nil {
			err = answer(call, commit)
		}
		if err == nil {
			open.committers = append(open.committers, commit.Then)
		}
		return err
	})
}

//export goCommitted
func goCommitted(call *C.hydrant_call, self C.uintptr_t) C.hydrant_status {
	open := connectionOf(self)
	return guarded(call, func() error {
		committer := open.committers[0]
		open.committers = open.committers[1:]
		if committer == nil {
			return nil
		}
		wasBroken := open.isBroken
		open.isBroken = true
		err := committer()
		open.isBroken = wasBroken
		return err
	})
}

//export goDeactivate
func goDeactivate(call *C.hydrant_call, self C.uintptr_t) C.hydrant_status {
	drainer, is := connectionOf(self).firehose.(Drainer)
	if !is {
		return C.HYDRANT_OK
	}
	if status := guarded(call, drainer.Deactivate); status != C.HYDRANT_OK {
		return status
	}
	return C.HYDRANT_DRAIN
}

//export goClose
func goClose(call *C.hydrant_call, self C.uintptr_t) C.hydrant_status {
	open := connectionOf(self)
	defer cgo.Handle(self).Delete()
	defer open.context.services.end()
	return guarded(call, func() error { return open.firehose.Close() })
}
