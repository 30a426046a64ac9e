package hydrant.storm;

import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.storm.shade.org.apache.curator.framework.CuratorFramework;
import org.apache.storm.shade.org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.storm.shade.org.apache.curator.retry.RetryNTimes;

/** Reads a host's announcement, and only when the last address has failed, so that no batch waits for ZooKeeper. */
final class ZooKeeperLocator implements Locator {
    private final String servers;
    private final String path;
    private final int timeoutMillis;
    private URI address;
    private boolean isStale = true;

    ZooKeeperLocator(String servers, String root, Duration timeout) {
        this.servers = servers;
        this.path = root + "/host";
        this.timeoutMillis = (int) timeout.toMillis();
    }

    @Override
    public synchronized URI locate() throws Refusal {
        if (isStale) {
            try (CuratorFramework zooKeeper =
                     CuratorFrameworkFactory.newClient(servers, timeoutMillis, timeoutMillis, new RetryNTimes(0, 0))) {
                zooKeeper.start();
                String announcement = new String(zooKeeper.getData().forPath(path), StandardCharsets.UTF_8);
                address = Urls.checked(Json.textField(announcement, "url"));
            } catch (Exception failure) {
                if (address == null) {
                    throw Refusal.unreachable("a host through " + path + " in ZooKeeper at " + servers, failure);
                }
            }
            isStale = false;
        }
        return address;
    }

    @Override
    public synchronized void invalidate() {
        isStale = true;
    }
}
