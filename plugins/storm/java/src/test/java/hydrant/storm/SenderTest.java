package hydrant.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class SenderTest {
    /** Only the newest session is valid, as in a host. */
    private static HttpServer host(AtomicInteger newest) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/v1/sessions", exchange -> {
            String path = exchange.getRequestURI().getPath();
            boolean opens = path.equals("/v1/sessions");
            boolean isValid = opens || path.startsWith("/v1/sessions/" + newest + "/");
            String reply = isValid
                ? "{\"session\":\"" + newest.addAndGet(opens ? 1 : 0) + "\"}"
                : "{\"error\":\"fenced\",\"message\":\"replaced\"}";
            byte[] body = reply.getBytes(StandardCharsets.UTF_8);
            exchange.sendResponseHeaders(isValid ? 200 : 409, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
        return server;
    }

    @Test
    void aReplacedTaskSealsWhatItOwesAndThenLeavesTheSessionToItsSuccessor() throws Exception {
        AtomicInteger newest = new AtomicInteger();
        HttpServer server = host(newest);
        HydrantOptions options = HydrantOptions.urls("http://127.0.0.1:" + server.getAddress().getPort());
        HostClient client = options.clientFor(0, Collections.emptyMap());
        try (Sender replaced = new Sender(client, Collections.emptyMap(), () -> "lineage")) {
            replaced.open();
            newest.incrementAndGet();
            replaced.seal(5);
            int successors = newest.incrementAndGet();
            assertEquals("fenced", assertThrows(Refusal.class, () -> replaced.seal(6)).kind);
            assertEquals(successors, newest.get());
        } finally {
            server.stop(0);
        }
    }
}
