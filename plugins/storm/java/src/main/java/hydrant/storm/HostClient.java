package hydrant.storm;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Map;

/** HTTP to one host. It knows nothing of Storm, and any thread may use it. */
final class HostClient {
    /** One for the whole worker, because a client's thread cannot be stopped in Java 17. */
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final Locator locator;
    private final String token;
    private final Duration timeout;

    HostClient(Locator locator, String token, Duration timeout) {
        this.locator = locator;
        this.token = token;
        this.timeout = timeout;
    }

    String post(String path, Map<String, Object> json) throws Refusal {
        return send("POST", path, BodyPublishers.ofString(Json.object(json)), "Content-Type", "application/json");
    }

    /** Returns the body of a 200. The headers are names and values in turn. */
    String send(String method, String path, BodyPublisher body, String... headers) throws Refusal {
        URI host = locator.locate();
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(host + path));
        request.method(method, body).headers(headers).timeout(timeout);
        if (token != null) {
            request.header("Authorization", "Bearer " + token);
        }
        HttpResponse<String> reply;
        try {
            reply = HTTP.send(request.build(), BodyHandlers.ofString());
        } catch (IOException | InterruptedException failure) {
            locator.doubt();
            throw Refusal.unreachable("Hydrant at " + host, failure);
        }
        if (reply.statusCode() == 200) {
            return reply.body();
        }
        boolean isPassing = reply.statusCode() >= 500;
        if (isPassing) {
            locator.doubt();
        }
        String kind = Json.textField(reply.body(), "error");
        String answer = reply.statusCode() + " " + kind + ": " + Json.textField(reply.body(), "message");
        throw new Refusal(kind.isEmpty() ? "other" : kind, isPassing, "Hydrant at " + host + " answered " + answer);
    }
}
