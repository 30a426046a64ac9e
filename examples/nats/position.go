package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"hydrant"
)

const (
	positionKey = "last"
	resetAdvice = `say where to go on with hydrant reset --to '{"last": {"sequence": N}}'`
)

// position is the last message that was handed over.
type position struct {
	Sequence uint64 `json:"sequence"`
	// Time tells this stream from another of its name, whose numbers start again. It is zero before the first message,
	// and in a position that was set by hand.
	Time time.Time `json:"time,omitzero"`
}

// storedPosition is nil on a first run.
func storedPosition(checkpoint hydrant.Checkpoint) (*position, error) {
	var stored struct {
		Sequence *uint64
		Time     time.Time
	}
	if found, err := checkpoint.Read(positionKey, &stored); err != nil || !found {
		return nil, err
	}
	if stored.Sequence == nil {
		return nil, errors.New("the stored position has no sequence")
	}
	return &position{*stored.Sequence, stored.Time}, nil
}

// startIn gives the position to read on from, or fails if the stream cannot go on from the stored one.
func startIn(stream jetstream.Stream, stored *position) (position, error) {
	info := stream.CachedInfo()
	// An empty stream's first sequence is the next that it will give, or 0 if it is new.
	beforeFirst := max(info.State.FirstSeq, 1) - 1
	if stored == nil {
		return position{Sequence: beforeFirst}, nil
	}
	isSame, err := isSameStream(stream, *stored)
	switch {
	case err != nil:
		return *stored, hydrant.Retryf("cannot look up message %d: %w", stored.Sequence, err)
	case !isSame:
		return *stored, fmt.Errorf("the stream is not the one whose message %d was read last; %s", stored.Sequence, resetAdvice)
	case beforeFirst > stored.Sequence:
		return *stored, dropped(stored.Sequence+1, beforeFirst)
	}
	return *stored, nil
}

func isSameStream(stream jetstream.Stream, stored position) (bool, error) {
	info := stream.CachedInfo()
	if info.State.LastSeq < stored.Sequence {
		return false, nil
	}
	if stored.Time.IsZero() {
		return true, nil
	}
	message, err := stream.GetMsg(context.Background(), stored.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return !info.Created.After(stored.Time), nil
	}
	return err == nil && message.Time.Equal(stored.Time), err
}

func dropped(first, last uint64) error {
	return fmt.Errorf("messages %d to %d were dropped before they were read; %s", first, last, resetAdvice)
}
