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

/**
 * What Trident's master keeps in ZooKeeper. It connects on first use.
 *
 * <p>A frozen master that wakes writes its old txid over its successor's, and a master that started from there would
 * repeat batches. So the highest txid is also kept in a node of ours that only rises, and each read mends Trident's.
 */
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
        return currentTxid(FIRST_TXID);
    }

    /** The same, for a master that knows all txids below {@code known} to be committed. */
    long currentTxid(long known) throws Refusal {
        while (true) {
            try {
                TxidNode highest = read("hydrant-highest-txid");
                TxidNode current = read("currtx");
                long txid = Math.max(known, Math.max(highest.txid, current.txid));
                raise(highest, txid);
                raise(current, txid);
                return txid;
            } catch (KeeperException.BadVersionException | KeeperException.NodeExistsException overtaken) {
                continue;
            } catch (Exception failure) {
                throw Refusal.unreachable("Trident's state at " + path, failure);
            }
        }
    }

    /** {@code stat} is null if there is no such node. */
    private record TxidNode(String path, long txid, Stat stat) {
    }

    private TxidNode read(String name) throws Exception {
        String node = path + "/" + name;
        try {
            Stat stat = new Stat();
            byte[] data = connected().getData().storingStatIn(stat).forPath(node);
            // The master creates its node before it writes to it.
            String text = data == null ? "" : new String(data, StandardCharsets.UTF_8);
            return new TxidNode(node, text.matches("\\d+") ? Long.parseLong(text) : FIRST_TXID, stat);
        } catch (KeeperException.NoNodeException nothingCommitted) {
            return new TxidNode(node, FIRST_TXID, null);
        }
    }

    private void raise(TxidNode node, long txid) throws Exception {
        if (node.txid >= txid) {
            return;
        }
        byte[] data = Long.toString(txid).getBytes(StandardCharsets.UTF_8);
        if (node.stat == null) {
            connected().create().creatingParentsIfNeeded().forPath(node.path, data);
        } else {
            connected().setData().withVersion(node.stat.getVersion()).forPath(node.path, data);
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
