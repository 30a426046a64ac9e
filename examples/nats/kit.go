package main

// Feeds and trims a stream for `hydrant plugins test`. Nothing else writes to a server's streams.

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

func feed(config config, records [][]byte) error {
	client, err := config.dial()
	if err != nil {
		return err
	}
	defer client.Conn().Close()
	// A stream's one subject is its name, unless it is given others.
	_, err = client.CreateStream(context.Background(), jetstream.StreamConfig{Name: config.Stream})
	for index := 0; err == nil && index < len(records); index++ {
		_, err = client.Publish(context.Background(), config.Stream, records[index])
	}
	return err
}

func trim(config config) error {
	client, err := config.dial()
	if err != nil {
		return err
	}
	defer client.Conn().Close()
	stream, err := client.Stream(context.Background(), config.Stream)
	if err != nil {
		return err
	}
	return stream.Purge(context.Background(), jetstream.WithPurgeKeep(1))
}
