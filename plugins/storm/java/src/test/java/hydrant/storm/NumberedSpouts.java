package hydrant.storm;

import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.spout.IOpaquePartitionedTridentSpout;
import org.apache.storm.trident.spout.IPartitionedTridentSpout;
import org.apache.storm.trident.spout.ISpoutPartition;
import org.apache.storm.trident.topology.TransactionAttempt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Spouts that emit the ids from {@code first} up to {@code end}. Their metadata is a range of a partition's rows. */
record NumberedSpouts(long first, long end, int batchRows) implements Serializable {
    static final Fields FIELDS = new Fields("time", "id", "note");
    /** Brings a record to 100 bytes. */
    static final String NOTE = "x".repeat(55);
    private static final int PARTITIONS = 3;

    record Part(int index) implements ISpoutPartition {
        @Override
        public String getId() {
            return Integer.toString(index);
        }
    }

    /** A new share is never the same twice. */
    private List<Number> emitNew(Part part, List<Number> last, TridentCollector collector) {
        long from = last == null ? 0 : last.get(1).longValue();
        long rows = (end - first - part.index + PARTITIONS - 1) / PARTITIONS;
        long to = Math.min(rows, from + ThreadLocalRandom.current().nextInt(2 * batchRows));
        return emit(part, List.of(from, to), collector);
    }

    private List<Number> emit(Part part, List<Number> range, TridentCollector collector) {
        for (long row = range.get(0).longValue(); row < range.get(1).longValue(); row++) {
            collector.emit(new Values(1_714_979_289_000L, first + row * PARTITIONS + part.index, NOTE));
        }
        return range;
    }

    private static List<Part> parts() {
        return IntStream.range(0, PARTITIONS).mapToObj(Part::new).toList();
    }

    private static final class Always
        implements IPartitionedTridentSpout.Coordinator<Integer>, IOpaquePartitionedTridentSpout.Coordinator<Integer> {
        @Override
        public Integer getPartitionsForBatch() {
            return PARTITIONS;
        }

        @Override
        public boolean isReady(long txid) {
            return true;
        }

        @Override
        public void close() {
        }
    }

    abstract static class Described implements Serializable {
        private static final long serialVersionUID = 1L;

        public Map<String, Object> getComponentConfiguration() {
            return null;
        }

        public Fields getOutputFields() {
            return FIELDS;
        }
    }

    abstract static class Ordered {
        public List<Part> getOrderedPartitions(Integer count) {
            return parts();
        }

        public void refreshPartitions(List<Part> parts) {
        }

        public List<Part> getPartitionsForTask(int task, int tasks, List<Part> parts) {
            return parts.stream().filter(part -> part.index % tasks == task).toList();
        }

        public void close() {
        }
    }

    final class Transactional extends Described implements IPartitionedTridentSpout<Integer, Part, List<Number>> {
        private static final long serialVersionUID = 1L;

        @Override
        public Coordinator<Integer> getCoordinator(Map<String, Object> conf, TopologyContext context) {
            return new Always();
        }

        @Override
        public Emitter<Integer, Part, List<Number>> getEmitter(Map<String, Object> conf, TopologyContext context) {
            class Replaying extends Ordered implements Emitter<Integer, Part, List<Number>> {
                @Override
                public Map<Part, List<Number>> emitBatchNew(
                    TransactionAttempt batch, TridentCollector out, Set<Part> parts, Map<Part, List<Number>> last) {
                    return emitAll(out, parts, last);
                }

                @Override
                public void reEmitPartitionBatch(
                    TransactionAttempt batch, TridentCollector out, Part part, List<Number> range) {
                    emit(part, range, out);
                }
            }
            return new Replaying();
        }
    }

    final class Opaque extends Described implements IOpaquePartitionedTridentSpout<Integer, Part, List<Number>> {
        private static final long serialVersionUID = 1L;

        @Override
        public Coordinator<Integer> getCoordinator(Map<String, Object> conf, TopologyContext context) {
            return new Always();
        }

        @Override
        public Emitter<Integer, Part, List<Number>> getEmitter(Map<String, Object> conf, TopologyContext context) {
            class Forgetting extends Ordered implements Emitter<Integer, Part, List<Number>> {
                @Override
                public Map<Part, List<Number>> emitBatchNew(
                    TransactionAttempt batch, TridentCollector out, Set<Part> parts, Map<Part, List<Number>> last) {
                    return emitAll(out, parts, last);
                }
            }
            return new Forgetting();
        }
    }

    private Map<Part, List<Number>> emitAll(TridentCollector out, Set<Part> parts, Map<Part, List<Number>> last) {
        Map<Part, List<Number>> ranges = new HashMap<>();
        parts.forEach(part -> ranges.put(part, emitNew(part, last.get(part), out)));
        return ranges;
    }
}
