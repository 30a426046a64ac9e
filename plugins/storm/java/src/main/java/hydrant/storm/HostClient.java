package hydrant.storm;

import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Deque;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** HTTP to one host, with no retries and no redirects. It knows nothing of Storm, and any thread may use it. */
final class HostClient implements AutoCloseable {
    /** Requests run here, so that one timeout covers the name's lookup, the handshake, the write and the reply. */
    private static final ExecutorService REQUESTS = Executors.newCachedThreadPool(work -> {
        Thread thread = new Thread(work, "hydrant-request");
        thread.setDaemon(true);
        return thread;
    });

    private final Locator locator;
    private final String token;
    private final Tls tls;
    private final Cleartext cleartext;
    private final Duration timeout;
    private final Deque<Connection> idle = new ConcurrentLinkedDeque<>();

    HostClient(Locator locator, String token, Tls tls, Cleartext cleartext, Duration timeout) {
        this.locator = locator;
        this.token = token;
        this.tls = tls;
        this.cleartext = cleartext;
        this.timeout = timeout;
    }

    String post(String path, Map<String, Object> json) throws Refusal {
        ByteBuffer body = ByteBuffer.wrap(Json.object(json).getBytes(StandardCharsets.UTF_8));
        return send("POST", path, body, "Content-Type", "application/json");
    }

    /** Returns the body of a 200. The headers are names and values in turn. */
    String send(String method, String path, ByteBuffer body, String... headers) throws Refusal {
        URI host = locator.locate();
        Reply reply;
        try {
            Optional<String> objection = cleartext.objection(host);
            if (objection.isPresent()) {
                throw new Refusal("cleartext", false, objection.get());
            }
            reply = exchangeInTime(host, head(method, host, path, body.remaining(), headers), body);
        } catch (Refusal refusal) {
            locator.invalidate();
            throw refusal;
        }
        if (reply.status == 200) {
            return reply.body;
        }
        // Even a refusal may come from another server that has taken the address.
        locator.invalidate();
        String kind = Json.textField(reply.body, "error");
        String reason = reply.status / 100 == 3 ? "a redirect, which is never followed; give the host's own URL"
            : kind + ": " + Json.textField(reply.body, "message");
        throw new Refusal(kind.isEmpty() ? "other" : kind, reply.status >= 500,
            "Hydrant at " + host + " answered " + reply.status + " " + reason);
    }

    /** Ends the connections that are kept alive. */
    @Override
    public void close() {
        for (Connection connection = idle.poll(); connection != null; connection = idle.poll()) {
            connection.close();
        }
    }

    private String head(String method, URI host, String path, int length, String[] headers) {
        String prefix = URI.create(host.toASCIIString()).getRawPath();
        StringBuilder head = new StringBuilder(method + " " + prefix + path + " HTTP/1.1\r\n");
        head.append("Host: ").append(host.getHost()).append(host.getPort() < 0 ? "" : ":" + host.getPort());
        head.append("\r\nContent-Length: ").append(length);
        if (token != null) {
            head.append("\r\nAuthorization: Bearer ").append(token);
        }
        for (int i = 0; i < headers.length; i += 2) {
            head.append("\r\n").append(headers[i]).append(": ").append(headers[i + 1]);
        }
        return head.append("\r\n\r\n").toString();
    }

    private Reply exchangeInTime(URI host, String head, ByteBuffer body) throws Refusal {
        Future<Reply> reply = REQUESTS.submit(() -> exchange(host, head, body));
        try {
            return reply.get(timeout.toMillis(), TimeUnit.MILLISECONDS);
        } catch (ExecutionException failure) {
            Throwable cause = failure.getCause();
            throw cause instanceof Refusal ? (Refusal) cause : Refusal.unreachable("Hydrant at " + host, cause);
        } catch (TimeoutException late) {
            throw new Refusal(Refusal.UNREACHABLE, true,
                "cannot reach Hydrant at " + host + ": no reply within " + timeout.toMillis() + " ms");
        } catch (InterruptedException stopped) {
            throw Refusal.unreachable("Hydrant at " + host, stopped);
        } finally {
            // If the request is still under way, the interrupt closes its connection and frees its thread.
            reply.cancel(true);
        }
    }

    private Reply exchange(URI host, String head, ByteBuffer body) throws IOException, Refusal {
        Connection connection = connectionTo(host);
        boolean isKept = false;
        try {
            Reply reply = connection.exchange(head, body, tls);
            // After a refusal, part of the body may be unread.
            isKept = reply.keepsAlive && reply.status == 200;
            return reply;
        } finally {
            if (isKept) {
                idle.push(connection);
            } else {
                connection.close();
            }
        }
    }

    private Connection connectionTo(URI host) throws IOException {
        for (Connection connection = idle.poll(); connection != null; connection = idle.poll()) {
            if (connection.isUsableFor(host)) {
                return connection;
            }
            connection.close();
        }
        return Connection.open(host);
    }
}
