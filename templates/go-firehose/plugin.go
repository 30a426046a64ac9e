// A Hydrant connector. `go doc -all hydrant` explains each function, and the optional ones.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"hydrant"
)

// pollPeriod is how long an idle firehose sleeps before it looks again.
const pollPeriod = 20 * time.Millisecond

type config struct {
	Folder queue          `json:"folder" help:"The queue's folder."`
	Token  hydrant.Secret `json:"token,omitempty" help:"The queue's password, if it has one."`
	Follow bool           `json:"follow" default:"false" help:"Wait for more messages at the end."`
}

func init() {
	hydrant.Register("template-firehose", "0.1.0", hydrant.Type[config]{
		Name:     "template",
		Help:     "Reads a queue of numbered files.",
		SelfTest: map[string]any{"folder": "${dir}", "token": "open-sesame", "follow": true},
		Check:    check,
		Connect:  connect,
		Feed:     feed,
		Trim:     trim,
	})
}

// A shared library needs a main function, and never runs it.
func main() {}

func check(config config) (hydrant.Checked, error) {
	if config.Folder == "" {
		return hydrant.Checked{}, hydrant.Configf("folder: it is empty")
	}
	// A position means something only in this queue. The token is no part of that.
	return hydrant.Checked{Identity: string(config.Folder), Finite: !config.Follow}, nil
}

type firehose struct {
	queue   queue
	follow  bool
	context *hydrant.Context
	// next is the number of the first message that has not been pushed.
	next uint64
}

func connect(config config, context *hydrant.Context) (hydrant.Firehose, error) {
	f := &firehose{queue: config.Folder, follow: config.Follow, context: context}
	// The position was stored in the same commit as the rows, so going on from it is exactly once.
	if _, err := context.Checkpoint.Read("next", &f.next); err != nil {
		return nil, err
	}
	if err := f.queue.logIn(config.Token.Expose()); errors.Is(err, errWrongToken) {
		return nil, hydrant.Configf("token: %w", err)
	} else if err != nil {
		return nil, hydrant.Retryf("cannot log in: %w", err)
	}
	return f, nil
}

func (f *firehose) Fill(batch *hydrant.Batch, timeout time.Duration) (hydrant.State, error) {
	deadline := time.Now().Add(timeout)
	count, err := f.queue.count()
	for err == nil && count == f.next && f.follow && time.Now().Before(deadline) {
		time.Sleep(min(pollPeriod, time.Until(deadline)))
		count, err = f.queue.count()
	}
	switch {
	case err != nil:
		return 0, hydrant.Retryf("cannot count the messages: %w", err)
	case count < f.next:
		return 0, fmt.Errorf("the queue ends before the stored position %d", f.next)
	case count == f.next && f.follow:
		return hydrant.Idle, nil
	case count == f.next:
		return hydrant.Ended, nil
	}
	for ; f.next < count && !batch.IsFull(); f.next++ {
		message, err := os.ReadFile(f.queue.path(f.next))
		if errors.Is(err, fs.ErrNotExist) {
			return 0, fmt.Errorf("message %d was dropped before it was read", f.next)
		} else if err != nil {
			return 0, hydrant.Retryf("cannot read a message: %w", err)
		}
		if err := batch.Push(hydrant.Record{Bytes: message, Origin: string(f.queue), Position: f.next}); err != nil {
			return 0, err
		}
	}
	f.context.Gauge("lag", float64(count-f.next))
	return hydrant.Ready, nil
}

func (f *firehose) Commit() (hydrant.Commit, error) {
	return hydrant.Commit{Changes: map[string]any{"next": f.next}}, nil
}

func (f *firehose) Close() error { return nil }

// feed and trim are for `hydrant plugins test`.

func feed(config config, records [][]byte) error {
	count, err := config.Folder.count()
	if err == nil && count == 0 {
		err = config.Folder.write("token", []byte(config.Token.Expose()))
	}
	for index := 0; err == nil && index < len(records); index++ {
		err = config.Folder.write(count, records[index])
		count++
	}
	if err != nil {
		return err
	}
	return config.Folder.write("count", []byte(fmt.Sprint(count)))
}

func trim(config config) error {
	count, err := config.Folder.count()
	for number := uint64(0); err == nil && number+1 < count; number++ {
		err = os.RemoveAll(config.Folder.path(number))
	}
	return err
}
