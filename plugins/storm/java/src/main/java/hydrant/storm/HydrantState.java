package hydrant.storm;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.task.IMetricsContext;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.ReportedFailedException;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.state.BaseStateUpdater;
import org.apache.storm.trident.state.State;
import org.apache.storm.trident.state.StateFactory;
import org.apache.storm.trident.tuple.TridentTuple;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One partition of the sink. A failed request fails the batch and shows in Storm's UI. A wrong setting, or an encoder
 * that throws, ends the worker.
 */
final class HydrantState implements State {
    private static final Logger LOG = LoggerFactory.getLogger(HydrantState.class);

    private final Sender sender;
    private final SinkMetrics metrics;

    private HydrantState(Sender sender, SinkMetrics metrics) {
        this.sender = sender;
        this.metrics = metrics;
    }

    /** The envelope has the txid, and the host does the committing. */
    @Override
    public void beginCommit(Long txid) {
    }

    @Override
    public void commit(Long txid) {
    }

    void send(Envelope envelope) {
        long start = System.nanoTime();
        try {
            sender.send(envelope);
        } catch (Refusal refusal) {
            metrics.count(refusal);
            throw new ReportedFailedException(refusal.getMessage());
        }
        metrics.latency.update(System.nanoTime() - start, TimeUnit.NANOSECONDS);
        metrics.rows.inc(envelope.records.count());
    }

    static final class Factory implements StateFactory {
        private static final long serialVersionUID = 1L;

        final HydrantOptions options;
        private final String txId;
        private final String sink;

        Factory(String txId, String sink, HydrantOptions options) {
            this.txId = txId;
            this.sink = sink;
            this.options = options;
        }

        @Override
        public State makeState(Map<String, Object> conf, IMetricsContext metrics, int partition, int partitions) {
            int hosts = options.hostCount();
            if (partitions < hosts) {
                throw new IllegalArgumentException("the sink has " + partitions + " partitions for " + hosts
                    + " Hydrant hosts, and each host needs one; raise its parallelismHint");
            }
            // Nimbus ends a topology's id with the second in which it was submitted.
            String deployment = (String) conf.get(Config.STORM_ID);
            long started = Long.parseLong(deployment.substring(deployment.lastIndexOf('-') + 1));
            int partitionsOfHost = (partitions - partition % hosts + hosts - 1) / hosts;
            Map<String, Object> hello = new HashMap<>();
            hello.put("sink", sink);
            hello.put("deployment", deployment);
            hello.put("started", started);
            hello.put("partition", partition / hosts);
            hello.put("partitions", partitionsOfHost);
            CoordinatorState trident = new CoordinatorState(conf, txId);
            Sender sender = new Sender(options.clientFor(partition, conf), hello, trident::lineage);
            try {
                sender.open();
            } catch (Refusal refusal) {
                LOG.warn("no session yet, so the first batch will fail and open one: {}", refusal.getMessage());
            }
            TailSealer.start(sender, trident);
            // Trident passes its task's context. Only in newer versions does the interface itself have counters.
            return new HydrantState(sender, new SinkMetrics((TopologyContext) metrics));
        }
    }

    static final class Updater extends BaseStateUpdater<HydrantState> {
        private static final long serialVersionUID = 1L;

        @Override
        public void updateState(HydrantState state, List<TridentTuple> tuples, TridentCollector collector) {
            state.send((Envelope) tuples.get(0).getValue(0));
        }
    }
}
