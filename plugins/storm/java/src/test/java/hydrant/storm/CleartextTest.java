package hydrant.storm;

import static hydrant.storm.ConnectorTest.assertRefused;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.net.URI;
import java.time.Duration;
import org.apache.storm.Config;
import org.apache.storm.trident.Stream;
import org.apache.storm.trident.TridentTopology;
import org.junit.jupiter.api.Test;

/** Building a topology connects to nothing, so these addresses are only text. */
class CleartextTest {
    private static void persist(HydrantOptions options) {
        HydrantTrident hydrant = new HydrantTrident("t", new Config());
        Stream stream = hydrant.newStream(new TridentTopology(), new NumberedSpouts(0, 1, 1).new Opaque());
        hydrant.persist(stream, NumberedSpouts.FIELDS, options);
    }

    @Test
    void aTokenToAnotherMachineIsRefusedAsTheTopologyIsBuilt() {
        for (String host : new String[] {"h.invalid", "127.0.0.1.invalid", "localhost.invalid", "[2001:db8::1]"}) {
            HydrantOptions open = HydrantOptions.urls("http://127.0.0.1", "http://" + host);
            assertRefused("allowCleartext()", () -> persist(open.withToken("secret")));
            assertRefused("unencrypted", () -> new HydrantBolt("t", open.withTokenFromEnvironment("TOKEN")));
            assertDoesNotThrow(() -> persist(open));
            assertDoesNotThrow(() -> persist(open.withToken("secret").allowCleartext()));
            assertDoesNotThrow(() -> persist(open.allowCleartext().withToken("secret")));
            assertDoesNotThrow(() -> persist(HydrantOptions.urls("https://" + host).withToken("secret")));
        }
    }

    @Test
    void aTokenNeedsNoTlsOnLoopback() {
        HydrantOptions local = HydrantOptions.urls("http://localhost:1", "http://127.1.2.3", "http://[::1]:1");
        assertDoesNotThrow(() -> persist(local.withToken("secret")));
    }

    @Test
    void optionsWithTlsRefuseAUrlWithoutIt() {
        assertRefused("does not use it", () -> persist(HydrantOptions.urls("http://127.0.0.1").withCa("ca.pem")));
    }

    @Test
    void anAnnouncedUrlIsRefusedBeforeAnyConnectionAndIsLookedUpAgain() throws Exception {
        try (FakeHost host = new FakeHost(FakeHost.answering(FakeHost.OK))) {
            int[] doubts = {0};
            Locator announced = new Locator() {
                @Override
                public URI locate() {
                    return URI.create(host.url("http"));
                }

                @Override
                public void invalidate() {
                    doubts[0]++;
                }
            };
            HostClient client = new HostClient(announced, "t", Tls.DEFAULT, Cleartext.NOWHERE, Duration.ofSeconds(30));
            HostClientTest.assertFails("allowCleartext()", client, 1);
            assertEquals(0, host.connections.size());
            assertEquals(1, doubts[0]);
        }
    }
}
