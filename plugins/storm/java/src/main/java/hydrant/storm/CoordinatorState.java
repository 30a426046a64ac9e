package hydrant.storm;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.cluster.DaemonType;
import org.apache.storm.shade.org.apache.curator.framework.CuratorFramework;
import org.apache.storm.shade.org.apache.zookeeper.KeeperException;
import org.apache.storm.shade.org.apache.zookeeper.data.Stat;
import org.apache.storm.trident.topology.state.TransactionalState;
import org.apache.storm.utils.CuratorUtils;
import org.apache.storm.utils.ZookeeperAuthInfo;

/** Reads what Trident's master keeps in ZooKeeper. It connects on first use. */
final class CoordinatorState implements AutoCloseable {
    private static final long FIRST_TXID = 1;

    private final Map<String, Object> conf;
    private final String txId;
    private final String path;
    private CuratorFramework zooKeeper;

    CoordinatorState(Map<String, Object> conf, String txId) {
        this.conf = conf;
        this.txId = txId;
        path = conf.get(Config.TRANSACTIONAL_ZOOKEEPER_ROOT) + "/" + txId + "/coordinator";
    }

    /** Changes when the state is made anew, which is when txids restart. */
    String lineage() throws Refusal {
        try {
            Stat stat = new Stat();
            connected().getData().storingStatIn(stat).forPath(path);
            return stat.getCtime() + "-" + stat.getCzxid();
        } catch (Exception failure) {
            throw Refusal.unreachable("Trident's state at " + path, failure);
        }
    }

    /** The first txid that Trident has not committed. */
    long currentTxid() throws Refusal {
        try {
            byte[] data = connected().getData().forPath(path + "/currtx");
            // The master creates the node before it writes to it.
            String text = data == null ? "" : new String(data, StandardCharsets.UTF_8);
            return text.matches("\\d+") ? Long.parseLong(text) : FIRST_TXID;
        } catch (KeeperException.NoNodeException nothingCommitted) {
            return FIRST_TXID;
        } catch (Exception failure) {
            throw Refusal.unreachable("Trident's state at " + path, failure);
        }
    }

    @Override
    public synchronized void close() {
        if (zooKeeper != null) {
            zooKeeper.close();
        }
    }

    private synchronized CuratorFramework connected() {
        if (zooKeeper == null) {
            // This creates the node as Trident does, if this task has started before the master.
            TransactionalState.newCoordinatorState(conf, txId).close();
            List<?> servers = (List<?>) either(Config.TRANSACTIONAL_ZOOKEEPER_SERVERS, Config.STORM_ZOOKEEPER_SERVERS);
            zooKeeper = CuratorUtils.newCuratorStarted(conf, servers.stream().map(String::valueOf).toList(),
                either(Config.TRANSACTIONAL_ZOOKEEPER_PORT, Config.STORM_ZOOKEEPER_PORT),
                new ZookeeperAuthInfo(conf), DaemonType.WORKER.getDefaultZkAcls(conf));
        }
        return zooKeeper;
    }

    private Object either(String key, String fallback) {
        return conf.get(key) == null ? conf.get(fallback) : conf.get(key);
    }
}
