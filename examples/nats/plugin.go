// Reads a NATS JetStream stream by its sequence numbers. This file describes the type and reaches the server.
package main

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"hydrant"
)

type config struct {
	URL           string         `json:"url" help:"A server, such as nats://host:4222 or tls://host:4222. Separate several by commas."`
	Stream        string         `json:"stream" help:"The stream. All of its subjects are read, from its oldest message."`
	User          string         `json:"user,omitempty" help:"The user's name."`
	Password      hydrant.Secret `json:"password,omitempty" help:"The user's password."`
	TimeoutMillis int            `json:"timeoutMillis" default:"5000" minimum:"1000" maximum:"20000" help:"How long the server may be silent before that counts as an outage."`
}

func init() {
	hydrant.Register("nats-firehose", "0.1.0", hydrant.Type[config]{
		Name:     "nats",
		Help:     "Reads a NATS JetStream stream.",
		SelfTest: map[string]any{"url": "nats://${proxy:127.0.0.1:4222}", "stream": "${name}"},
		Check:    check,
		Connect:  connect,
		Feed:     feed,
		Trim:     trim,
	})
}

func main() {}

func check(config config) (hydrant.Checked, error) {
	for _, server := range strings.Split(config.URL, ",") {
		// The parser's own error would repeat the URL, which may hold a password.
		if parsed, err := url.Parse(strings.TrimSpace(server)); err != nil || parsed.Host == "" {
			return hydrant.Checked{}, hydrant.Configf("url: expected one such as nats://host:4222")
		}
	}
	if config.Stream == "" || strings.ContainsAny(config.Stream, ".*>/\\ \t\r\n") {
		return hydrant.Checked{}, hydrant.Configf("stream: %q is not the name of a stream", config.Stream)
	}
	// Without the URL, since any server of a cluster will do. The position tells streams of one name apart.
	return hydrant.Checked{Identity: config.Stream}, nil
}

func (c config) timeout() time.Duration {
	return time.Duration(c.TimeoutMillis) * time.Millisecond
}

// dial leaves reconnecting to the host, which starts again from the stored position. Close the result's Conn.
func (c config) dial() (jetstream.JetStream, error) {
	connection, err := nats.Connect(c.URL,
		nats.Name("hydrant"),
		nats.UserInfo(c.User, c.Password.Expose()),
		nats.NoReconnect(),
		nats.Timeout(c.timeout()),
		nats.FlusherTimeout(c.timeout()),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { hydrant.Warnf("%v", err) }),
	)
	// While it connects, the client reports a refusal only in the server's words.
	if err != nil && strings.EqualFold(err.Error(), nats.ErrAuthorization.Error()) {
		return nil, hydrant.Configf("password: the server refuses this user and password")
	} else if errors.Is(err, nats.ErrSecureConnWanted) {
		return nil, hydrant.Configf("url: the server does not speak TLS")
	} else if err != nil {
		return nil, hydrant.Retryf("cannot reach the server: %w", err)
	}
	client, err := jetstream.New(connection, jetstream.WithDefaultTimeout(c.timeout()))
	if err != nil {
		connection.Close()
	}
	return client, err
}
