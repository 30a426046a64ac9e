package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"hydrant"
)

const (
	// One request to the server asks for no more than this, or than the largest message that it allows.
	pullMessages = 1000
	pullBytes    = 8 << 20
	// What a message's subject and reply address may add to its payload.
	envelopeBytes = 64 << 10
	// handoverMessages may wait for Fill. It is enough for Fill to find them in runs.
	handoverMessages = 256
	// After a crash, the server removes our consumer once it has been unused for this long.
	consumerLifetime = 5 * time.Minute
	// deleteTimeout keeps a stalled server from holding up Close.
	deleteTimeout = time.Second
)

// firehose reads through a consumer of its own, which starts after the stored position and acknowledges nothing. So
// the table is the only record of what was read.
type firehose struct {
	client   jetstream.JetStream
	context  *hydrant.Context
	stream   string
	consumer string
	messages jetstream.MessagesContext

	// deliveries is closed after `failure` is set.
	deliveries chan jetstream.Msg
	failure    error

	last position
	// delivered is the consumer's own number for the last message, which has no gaps unless one was lost on its way.
	delivered uint64
}

func connect(config config, context *hydrant.Context) (hydrant.Firehose, error) {
	stored, err := storedPosition(context.Checkpoint)
	if err != nil {
		return nil, err
	}
	client, err := config.dial()
	if err != nil {
		return nil, err
	}
	f := &firehose{client: client, context: context, stream: config.Stream}
	if err := f.subscribe(config, stored); err != nil {
		client.Conn().Close()
		return nil, err
	}
	f.deliveries = make(chan jetstream.Msg, handoverMessages)
	go f.receive()
	return f, nil
}

func (f *firehose) subscribe(config config, stored *position) error {
	stream, err := f.client.Stream(context.Background(), f.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return hydrant.Configf("stream: the server has no stream %q", f.stream)
	} else if err != nil {
		return hydrant.Retryf("cannot look up the stream: %w", err)
	}
	if stream.CachedInfo().Config.Retention != jetstream.LimitsPolicy {
		return hydrant.Configf("stream: its retention must be limits, or reading would remove messages that are not stored yet")
	}
	if f.last, err = startIn(stream, stored); err != nil {
		return err
	}
	consumer, err := stream.CreateConsumer(context.Background(), jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       f.last.Sequence + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: consumerLifetime,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return hydrant.Retryf("cannot make a consumer: %w", err)
	}
	f.consumer = consumer.CachedInfo().Name
	f.messages, err = consumer.Messages(
		jetstream.PullMaxMessagesWithBytesLimit(pullMessages, max(pullBytes, int(f.client.Conn().MaxPayload())+envelopeBytes)),
		// The client gives up after two missed heartbeats.
		jetstream.PullHeartbeat(config.timeout()/2),
		jetstream.PullExpiry(2*config.timeout()),
	)
	if err != nil {
		return hydrant.Retryf("cannot subscribe: %w", err)
	}
	return nil
}

// receive waits on the network, so that Fill can keep any timeout.
func (f *firehose) receive() {
	defer close(f.deliveries)
	for {
		message, err := f.messages.Next()
		if err != nil {
			f.failure = err
			return
		}
		f.deliveries <- message
	}
}

func (f *firehose) Fill(batch *hydrant.Batch, timeout time.Duration) (hydrant.State, error) {
	var message jetstream.Msg
	var isOpen bool
	select {
	case message, isOpen = <-f.deliveries:
	default:
		select {
		case message, isOpen = <-f.deliveries:
		case <-time.After(timeout):
			return hydrant.Idle, nil
		}
	}
	if !isOpen {
		return 0, hydrant.Retryf("the server stopped delivering: %w", f.failure)
	}
	for {
		pending, err := f.push(batch, message)
		if err != nil || batch.IsFull() || len(f.deliveries) == 0 {
			f.context.Gauge("lag", float64(pending))
			return hydrant.Ready, err
		}
		message = <-f.deliveries
	}
}

// push returns how many messages the stream held after this one.
func (f *firehose) push(batch *hydrant.Batch, message jetstream.Msg) (uint64, error) {
	about, err := message.Metadata()
	switch {
	case err != nil:
		return 0, fmt.Errorf("a message has no sequence: %w", err)
	case about.Sequence.Consumer != f.delivered+1, about.Sequence.Stream <= f.last.Sequence:
		return 0, hydrant.Retryf("the delivery after message %d was lost or repeated", f.last.Sequence)
	case about.Sequence.Stream != f.last.Sequence+1:
		return 0, dropped(f.last.Sequence+1, about.Sequence.Stream-1)
	}
	f.delivered, f.last = about.Sequence.Consumer, position{about.Sequence.Stream, about.Timestamp.UTC()}
	side := []hydrant.Field{{Name: "nats.subject", Value: message.Subject()}}
	for name, values := range message.Headers() {
		side = append(side, hydrant.Field{Name: "nats.header." + name, Value: strings.Join(values, ",")})
	}
	record := hydrant.Record{Bytes: message.Data(), Origin: f.stream, Position: f.last.Sequence, Time: f.last.Time, Side: side}
	return about.NumPending, batch.Push(record)
}

func (f *firehose) Commit() (hydrant.Commit, error) {
	return hydrant.Commit{Changes: map[string]any{positionKey: f.last}}, nil
}

func (f *firehose) Close() error {
	f.messages.Stop()
	// Lets receive reach its end.
	for range f.deliveries {
	}
	limit, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if err := f.client.DeleteConsumer(limit, f.stream, f.consumer); err != nil {
		hydrant.Debugf("the consumer is left to expire: %v", err)
	}
	f.client.Conn().Close()
	return nil
}
