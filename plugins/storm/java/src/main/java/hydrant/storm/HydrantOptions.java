package hydrant.storm;

import java.io.Serializable;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.storm.Config;
import org.apache.storm.utils.ObjectReader;

/** Where the hosts are, and how to talk to them. Each {@code with} method returns a changed copy. */
public final class HydrantOptions implements Serializable {
    private static final long serialVersionUID = 1L;
    private static final int DEFAULT_MESSAGE_TIMEOUT_SECONDS = 30;

    /** Null if the hosts are URLs, and else the servers under which they are roots. */
    private final String zooKeeper;
    private final String[] hosts;
    private String token;
    private String tokenVariable;
    private Duration timeout;
    private RecordEncoder encoder = RecordEncoder.json();

    private HydrantOptions(String zooKeeper, String[] hosts) {
        if (hosts.length == 0 || List.of(hosts).stream().distinct().count() < hosts.length) {
            throw new IllegalArgumentException("give at least one host, and each only once");
        }
        this.zooKeeper = zooKeeper;
        this.hosts = hosts.clone();
    }

    /** Hosts at fixed URLs, such as {@code http://127.0.0.1:8210}. Task p of H hosts sends to host p mod H. */
    public static HydrantOptions urls(String... urls) {
        List.of(urls).forEach(HydrantOptions::checkedUrl);
        return new HydrantOptions(null, urls);
    }

    /** Hosts that announce themselves in ZooKeeper, each under its own root. With no root, {@code /stormdruid}. */
    public static HydrantOptions zooKeeper(String servers, String... roots) {
        String[] given = roots.length == 0 ? new String[] {"/stormdruid"} : roots;
        return new HydrantOptions(Objects.requireNonNull(servers), given);
    }

    /** The hosts' token. It is stored with the topology; {@link #withTokenFromEnvironment} avoids that. */
    public HydrantOptions withToken(String newToken) {
        HydrantOptions copy = copy();
        copy.token = checkedToken(newToken, "the token");
        copy.tokenVariable = null;
        return copy;
    }

    /** Takes the token from a variable in each worker's environment. */
    public HydrantOptions withTokenFromEnvironment(String variable) {
        HydrantOptions copy = copy();
        copy.tokenVariable = Objects.requireNonNull(variable);
        return copy;
    }

    /** How long a request may take: at most half of the message timeout, and by default a third. */
    public HydrantOptions withTimeout(Duration newTimeout) {
        if (newTimeout.toMillis() <= 0) {
            throw new IllegalArgumentException("the timeout must be positive");
        }
        HydrantOptions copy = copy();
        copy.timeout = newTimeout;
        return copy;
    }

    /** How a tuple becomes a record. The default is {@link RecordEncoder#json}. */
    public HydrantOptions withEncoder(RecordEncoder newEncoder) {
        HydrantOptions copy = copy();
        copy.encoder = Objects.requireNonNull(newEncoder);
        return copy;
    }

    RecordEncoder encoder() {
        return encoder;
    }

    int hostCount() {
        return hosts.length;
    }

    Duration timeout(Map<String, Object> conf) {
        Object seconds = conf.get(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS);
        Duration messageTimeout = Duration.ofSeconds(ObjectReader.getInt(seconds, DEFAULT_MESSAGE_TIMEOUT_SECONDS));
        if (timeout != null && timeout.multipliedBy(2).compareTo(messageTimeout) > 0) {
            throw new IllegalArgumentException("Hydrant's timeout (" + timeout + ") must be at most half of "
                + Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS + ", or Storm replays while a request is still under way");
        }
        return timeout == null ? messageTimeout.dividedBy(3) : timeout;
    }

    HostClient clientFor(int task, Map<String, Object> conf) {
        String host = hosts[task % hosts.length];
        Locator locator =
            zooKeeper == null ? () -> checkedUrl(host) : new ZooKeeperLocator(zooKeeper, host, timeout(conf));
        String secret = tokenVariable == null ? token : checkedToken(System.getenv(tokenVariable), tokenVariable);
        return new HostClient(locator, secret, timeout(conf));
    }

    static URI checkedUrl(String url) {
        URI uri = URI.create(url.replaceAll("/+$", ""));
        if (!List.of("http", "https").contains(String.valueOf(uri.getScheme())) || uri.getHost() == null) {
            throw new IllegalArgumentException("\"" + url + "\" is not a URL such as http://127.0.0.1:8210");
        }
        return uri;
    }

    /** The JDK's own complaint about a header would print the token. */
    private static String checkedToken(String token, String name) {
        if (token == null || !token.strip().matches("[ -~]+")) {
            throw new IllegalArgumentException(name + " must be set, to printable ASCII");
        }
        return token.strip();
    }

    private HydrantOptions copy() {
        HydrantOptions copy = new HydrantOptions(zooKeeper, hosts);
        copy.token = token;
        copy.tokenVariable = tokenVariable;
        copy.timeout = timeout;
        copy.encoder = encoder;
        return copy;
    }
}
