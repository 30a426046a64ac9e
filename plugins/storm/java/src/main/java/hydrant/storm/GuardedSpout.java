package hydrant.storm;

import java.util.Map;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.spout.ITridentSpout;
import org.apache.storm.tuple.Fields;

/** Stops a master that was frozen and replaced from starting batches that its successor has committed. */
class GuardedSpout implements ITridentSpout<Object> {
    private static final long serialVersionUID = 1L;

    final ITridentSpout<Object> spout;

    GuardedSpout(ITridentSpout<Object> spout) {
        this.spout = spout;
    }

    @Override
    public BatchCoordinator<Object> getCoordinator(String txId, Map<String, Object> conf, TopologyContext context) {
        // Only here are the cluster's defaults known.
        SafeSettings.require(conf);
        return new Coordinator(spout.getCoordinator(txId, conf, context), new CoordinatorState(conf, txId));
    }

    @Override
    public Emitter<Object> getEmitter(String txId, Map<String, Object> conf, TopologyContext context) {
        return spout.getEmitter(txId, conf, context);
    }

    @Override
    public Map<String, Object> getComponentConfiguration() {
        return spout.getComponentConfiguration();
    }

    @Override
    public Fields getOutputFields() {
        return spout.getOutputFields();
    }

    record Coordinator(BatchCoordinator<Object> inner, CoordinatorState state) implements BatchCoordinator<Object> {
        @Override
        public boolean isReady(long txid) {
            // An idle master asks without pause, so ZooKeeper is read only before a batch.
            if (!inner.isReady(txid)) {
                return false;
            }
            long current;
            try {
                current = state.currentTxid(txid);
            } catch (Refusal unknown) {
                return false;
            }
            if (current > txid) {
                throw new IllegalStateException("this master is at txid " + txid + " and another has reached "
                    + current + ", so this worker is a zombie, or two live topologies share one txId");
            }
            return true;
        }

        @Override
        public Object initializeTransaction(long txid, Object previous, Object current) {
            return inner.initializeTransaction(txid, previous, current);
        }

        @Override
        public void success(long txid) {
            inner.success(txid);
        }

        @Override
        public void close() {
            state.close();
            inner.close();
        }
    }
}
