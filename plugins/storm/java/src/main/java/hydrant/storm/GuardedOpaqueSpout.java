package hydrant.storm;

import java.util.Map;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.FailedException;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.spout.ICommitterTridentSpout;
import org.apache.storm.trident.topology.TransactionAttempt;

/**
 * Also keeps a zombie's old batch from a live emitter. Storm's opaque emitter would remember that batch, and then
 * skip rows and read the same offsets under every later txid, with no error.
 */
@SuppressWarnings("unchecked") // Storm declares its committing emitter with a raw type.
final class GuardedOpaqueSpout extends GuardedSpout implements ICommitterTridentSpout<Object> {
    private static final long serialVersionUID = 1L;

    GuardedOpaqueSpout(ICommitterTridentSpout<Object> spout) {
        super(spout);
    }

    @Override
    public ICommitterTridentSpout.Emitter getEmitter(String txId, Map<String, Object> conf, TopologyContext context) {
        try (CoordinatorState state = new CoordinatorState(conf, txId)) {
            long current = state.currentTxid();
            return new InOrder((ICommitterTridentSpout.Emitter) spout.getEmitter(txId, conf, context), current);
        } catch (Refusal failure) {
            // Storm's own emitter cannot start without ZooKeeper either.
            throw new IllegalStateException(failure);
        }
    }

    /** Takes a batch only if its txid and attempt are above all before it. */
    static final class InOrder implements ICommitterTridentSpout.Emitter {
        private final ICommitterTridentSpout.Emitter inner;
        private long txid;
        private int attempt = -1;

        InOrder(ICommitterTridentSpout.Emitter inner, long currentTxid) {
            this.inner = inner;
            txid = currentTxid;
        }

        @Override
        public void emitBatch(TransactionAttempt batch, Object coordinatorMeta, TridentCollector collector) {
            long newTxid = batch.getTransactionId();
            if (newTxid < txid || (newTxid == txid && batch.getAttemptId() <= attempt)) {
                throw new FailedException("batch " + batch + " is not after " + txid + ":" + attempt);
            }
            txid = newTxid;
            attempt = batch.getAttemptId();
            inner.emitBatch(batch, coordinatorMeta, collector);
        }

        @Override
        public void commit(TransactionAttempt batch) {
            inner.commit(batch);
        }

        @Override
        public void success(TransactionAttempt batch) {
            inner.success(batch);
        }

        @Override
        public void close() {
            inner.close();
        }
    }
}
