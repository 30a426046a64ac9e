package hydrant.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpServer;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.topology.FailedException;
import org.apache.storm.trident.spout.ICommitterTridentSpout;
import org.apache.storm.trident.topology.TransactionAttempt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class ConnectorTest {
    private static final Map<String, Object> NONE = Collections.emptyMap();

    static void assertRefused(String reason, Executable action) {
        String message = assertThrows(IllegalArgumentException.class, action).getMessage();
        assertTrue(message.contains(reason), message);
    }

    private static HydrantTrident tridentWith(String key, Object value) {
        return new HydrantTrident("t", Collections.singletonMap(key, value));
    }

    @Test
    void unsafeSettingsAreRefusedWithTheReason() {
        assertRefused("overtake", () -> tridentWith(Config.TOPOLOGY_MAX_SPOUT_PENDING, 2));
        assertRefused("without ackers", () -> tridentWith(Config.TOPOLOGY_ACKER_EXECUTORS, "0"));
        assertRefused("whole number", () -> tridentWith(Config.TOPOLOGY_ACKER_EXECUTORS, "many"));
        HydrantOptions options = HydrantOptions.urls("http://127.0.0.1:1");
        assertRefused("at most half", () -> options.withTimeout(Duration.ofSeconds(16)).timeout(NONE));
        assertRefused("is not a URL", () -> HydrantOptions.urls("localhost:8210"));
        assertRefused("no user or password", () -> HydrantOptions.urls("https://ann:secret@localhost"));
        assertRefused("printable", () -> options.withToken("a\nb"));
    }

    @Test
    void anyValueBecomesJson() {
        List<Object> values = Arrays.asList("a\"\n\ud800", Double.NaN, new int[] {1, 2}, Instant.EPOCH, null);
        assertEquals(
            "{\"s\":\"a\\u0022\\u000a\\ud800\",\"d\":\"NaN\",\"a\":[1,2],\"t\":\"1970-01-01T00:00:00Z\",\"n\":null}",
            Json.object(Arrays.asList("s", "d", "a", "t", "n"), values));
        assertEquals("the \"x\"", Json.textField("{\"error\":\"e\",\"message\":\"the \\\"x\\\"\"}", "message"));
    }

    @Test
    void bytesThatAreNoTextStayApart() {
        List<Object> values = Arrays.asList(new byte[] {'a'}, new byte[] {0, -2}, ByteBuffer.wrap(new byte[] {0, -1}));
        assertEquals("{\"a\":\"a\",\"b\":\"0x00fe\",\"c\":\"0x00ff\"}",
            Json.object(Arrays.asList("a", "b", "c"), values));
    }

    @Test
    void anOpaqueEmitterSeesOnlyRisingBatches() {
        List<String> seen = new ArrayList<>();
        Class<?>[] emitter = {ICommitterTridentSpout.Emitter.class};
        Object inner = Proxy.newProxyInstance(emitter[0].getClassLoader(), emitter,
            (proxy, method, arguments) -> seen.add(arguments[0].toString()));
        GuardedOpaqueSpout.InOrder guard = new GuardedOpaqueSpout.InOrder((ICommitterTridentSpout.Emitter) inner, 5);
        for (int[] batch : new int[][] {{4, 9}, {5, 0}, {5, 0}, {5, 1}, {6, 0}, {5, 2}}) {
            try {
                guard.emitBatch(new TransactionAttempt((long) batch[0], batch[1]), null, null);
            } catch (FailedException refused) {
                seen.add("refused");
            }
        }
        assertEquals(Arrays.asList("refused", "5:0", "refused", "5:1", "6:0", "refused"), seen);
    }

    @Test
    void aBatchNeverTravelsUnderASessionThatIsYoungerThanItself() throws Exception {
        List<String> requests = new ArrayList<>();
        HttpServer host = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        host.createContext("/", exchange -> {
            requests.add(exchange.getRequestMethod());
            boolean isFenced = requests.size() == 2;
            exchange.sendResponseHeaders(isFenced ? 409 : 200, 0);
            exchange.getResponseBody().write((isFenced ? "{\"error\":\"fenced\"}" : "{\"session\":\"s\"}").getBytes());
            exchange.close();
        });
        host.start();
        try {
            HydrantOptions options = HydrantOptions.urls("http://127.0.0.1:" + host.getAddress().getPort());
            Sender sender = new Sender(options.clientFor(0, NONE), NONE, () -> "l");
            sender.open();
            Envelope old = new Envelope(new TransactionAttempt(1L, 0));
            assertThrows(Refusal.class, () -> sender.send(old));
            assertThrows(Refusal.class, () -> sender.send(old));
            sender.send(new Envelope(new TransactionAttempt(1L, 1)));
            assertEquals(Arrays.asList("POST", "PUT", "POST", "PUT"), requests);
        } finally {
            host.stop(0);
        }
    }
}
