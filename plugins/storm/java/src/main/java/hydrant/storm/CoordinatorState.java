package hydrant.storm;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.storm.Config;
import org.apache.storm.shade.org.apache.curator.framework.CuratorFramework;
import org.apache.storm.shade.org.apache.zookeeper.KeeperException;
import org.apache.storm.shade.org.apache.zookeeper.data.ACL;
import org.apache.storm.shade.org.apache.zookeeper.data.Stat;
import org.apache.storm.trident.topology.state.TransactionalState;
import org.apache.storm.utils.Utils;

/**
 * What Trident's master keeps in ZooKeeper. It connects on first use.
 *
 * <p>Trident writes its txid unconditionally, even from a master that was replaced. So a node of ours holds the txid
 * too, with the one master that may raise it. That node never falls, and each read mends Trident's from it.
 */
final class CoordinatorState implements AutoCloseable {
    private static final long FIRST_TXID = 1;
    private static final String TRIDENTS = "currtx";
    private static final String OURS = "hydrant-master";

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
        return withRetries(() -> repairTxid(read(OURS)));
    }

    /** Deposes every earlier master. */
    void claim(String master) throws Refusal {
        withRetries(() -> {
            Node ours = read(OURS);
            write(ours, repairTxid(ours) + " " + master);
            return null;
        });
    }

    /** Records that all txids below this one are committed. False if the master is deposed, or is behind. */
    boolean advance(String master, long txid) throws Refusal {
        return withRetries(() -> {
            Node ours = read(OURS);
            boolean leads = ours.master.equals(master) && ours.txid <= txid;
            if (leads && ours.txid < txid) {
                write(ours, txid + " " + master);
            }
            return leads;
        });
    }

    private long repairTxid(Node ours) throws Exception {
        Node tridents = read(TRIDENTS);
        if (tridents.txid < ours.txid) {
            write(tridents, Long.toString(ours.txid));
        }
        return Math.max(tridents.txid, ours.txid);
    }

    /** Starts again whenever another writer came between a read and its write. */
    private <T> T withRetries(Callable<T> work) throws Refusal {
        while (true) {
            try {
                return work.call();
            } catch (KeeperException.BadVersionException | KeeperException.NodeExistsException overtaken) {
                continue;
            } catch (Exception failure) {
                throw Refusal.unreachable("Trident's state at " + path, failure);
            }
        }
    }

    private static final class Node {
        final String path;
        final long txid;
        final String master;
        /** Null if there is no such node. */
        final Stat stat;

        Node(String path, long txid, String master, Stat stat) {
            this.path = path;
            this.txid = txid;
            this.master = master;
            this.stat = stat;
        }
    }

    private Node read(String name) throws Exception {
        String node = path + "/" + name;
        try {
            Stat stat = new Stat();
            byte[] data = connected().getData().storingStatIn(stat).forPath(node);
            // Trident creates its node before it writes to it.
            String[] words = (data == null ? "" : new String(data, StandardCharsets.UTF_8)).split(" ", 2);
            long txid = words[0].matches("\\d+") ? Long.parseLong(words[0]) : FIRST_TXID;
            return new Node(node, txid, words.length > 1 ? words[1] : "", stat);
        } catch (KeeperException.NoNodeException nothingCommitted) {
            return new Node(node, FIRST_TXID, "", null);
        }
    }

    private void write(Node node, String text) throws Exception {
        byte[] data = text.getBytes(StandardCharsets.UTF_8);
        if (node.stat == null) {
            // As Trident's own nodes. Null where ZooKeeper asks for no login, which leaves the node open.
            List<ACL> access = Utils.getWorkerACL(conf);
            connected().create().withACL(access).forPath(node.path, data);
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

    private synchronized CuratorFramework connected() throws ReflectiveOperationException {
        if (zooKeeper == null) {
            // This creates the node as Trident does, if this task has started before the master.
            TransactionalState.newCoordinatorState(conf, txId).close();
            List<?> servers = (List<?>) either(Config.TRANSACTIONAL_ZOOKEEPER_SERVERS, Config.STORM_ZOOKEEPER_SERVERS);
            zooKeeper = StormVersions.startCurator(conf, servers,
                either(Config.TRANSACTIONAL_ZOOKEEPER_PORT, Config.STORM_ZOOKEEPER_PORT));
        }
        return zooKeeper;
    }

    private Object either(String key, String fallback) {
        return conf.get(key) == null ? conf.get(fallback) : conf.get(key);
    }
}
