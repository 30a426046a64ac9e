package hydrant.storm;

import java.util.concurrent.atomic.AtomicLong;
import org.apache.storm.trident.operation.BaseAggregator;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.topology.TransactionAttempt;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Values;

/**
 * One partition's share of a batch, as one tuple. Trident skips the state of a partition that has no tuples, and never
 * shows it the attempt; the envelope gives it both. It stays within its task, so Storm never copies it.
 *
 * @param begun when its first tuple came, by {@link #tick}
 */
record Envelope(TransactionAttempt attempt, long begun, Records records) {
    private static final AtomicLong CLOCK = new AtomicLong();

    /** Orders events within this worker. */
    static long tick() {
        return CLOCK.incrementAndGet();
    }

    static final class Packer extends BaseAggregator<Envelope> {
        private static final long serialVersionUID = 1L;

        private final RecordEncoder encoder;

        Packer(RecordEncoder encoder) {
            this.encoder = encoder;
        }

        @Override
        public Envelope init(Object batchId, TridentCollector collector) {
            if (batchId instanceof TransactionAttempt attempt) {
                return new Envelope(attempt, tick(), new Records());
            }
            throw new IllegalStateException("Hydrant needs a stream with txids, and a DRPC stream has none");
        }

        @Override
        public void aggregate(Envelope envelope, TridentTuple tuple, TridentCollector collector) {
            envelope.records.add(encoder.encode(tuple));
        }

        @Override
        public void complete(Envelope envelope, TridentCollector collector) {
            collector.emit(new Values(envelope));
        }
    }
}
