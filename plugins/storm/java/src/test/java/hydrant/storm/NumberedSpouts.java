package hydrant.storm;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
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
@SuppressWarnings("rawtypes") // Storm 1 declares the config as a raw map.
final class NumberedSpouts implements Serializable {
    static final Fields FIELDS = new Fields("time", "id", "note");
    /** Brings a record to 100 bytes. */
    static final String NOTE = String.join("", Collections.nCopies(55, "x"));
    private static final long serialVersionUID = 1L;
    private static final int PARTITIONS = 3;

    final int batchRows;
    private final long first;
    private final long end;

    NumberedSpouts(long first, long end, int batchRows) {
        this.first = first;
        this.end = end;
        this.batchRows = batchRows;
    }

    static final class Part implements ISpoutPartition {
        final int index;

        Part(int index) {
            this.index = index;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Part && ((Part) other).index == index;
        }

        @Override
        public int hashCode() {
            return index;
        }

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
        return emit(part, Arrays.asList(from, to), collector);
    }

    private List<Number> emit(Part part, List<Number> range, TridentCollector collector) {
        for (long row = range.get(0).longValue(); row < range.get(1).longValue(); row++) {
            collector.emit(new Values(1_714_979_289_000L, first + row * PARTITIONS + part.index, NOTE));
        }
        return range;
    }

    private static List<Part> parts() {
        return IntStream.range(0, PARTITIONS).mapToObj(Part::new).collect(Collectors.toList());
    }

    private static final class Always
        implements IPartitionedTridentSpout.Coordinator<Number>, IOpaquePartitionedTridentSpout.Coordinator<Number> {
        @Override
        public Number getPartitionsForBatch() {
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

    /** Storm has renamed the methods that emit. Each emitter has them all, and each version calls its own. */
    abstract class Emitting {
        public Map<Part, List<Number>> emitBatchNew(
            TransactionAttempt batch, TridentCollector out, Set<Part> parts, Map<Part, List<Number>> last) {
            Map<Part, List<Number>> ranges = new HashMap<>();
            parts.forEach(part -> ranges.put(part, emitNew(part, last.get(part), out)));
            return ranges;
        }

        public List<Part> getOrderedPartitions(Number count) {
            return parts();
        }

        public void refreshPartitions(List<Part> parts) {
        }

        public List<Part> getPartitionsForTask(int task, int tasks, List<Part> parts) {
            return parts.stream().filter(part -> part.index % tasks == task).collect(Collectors.toList());
        }

        public void close() {
        }
    }

    final class Transactional extends Described implements IPartitionedTridentSpout<Number, Part, List<Number>> {
        private static final long serialVersionUID = 1L;

        @Override
        public Coordinator<Number> getCoordinator(Map conf, TopologyContext context) {
            return new Always();
        }

        @Override
        public Emitter<Number, Part, List<Number>> getEmitter(Map conf, TopologyContext context) {
            class Replaying extends Emitting implements Emitter<Number, Part, List<Number>> {
                public List<Number> emitPartitionBatchNew(
                    TransactionAttempt batch, TridentCollector out, Part part, List<Number> last) {
                    return emitNew(part, last, out);
                }

                public void emitPartitionBatch(
                    TransactionAttempt batch, TridentCollector out, Part part, List<Number> range) {
                    emit(part, range, out);
                }

                public void reEmitPartitionBatch(
                    TransactionAttempt batch, TridentCollector out, Part part, List<Number> range) {
                    emit(part, range, out);
                }
            }
            return new Replaying();
        }
    }

    final class Opaque extends Described implements IOpaquePartitionedTridentSpout<Number, Part, List<Number>> {
        private static final long serialVersionUID = 1L;

        @Override
        public Coordinator<Number> getCoordinator(Map conf, TopologyContext context) {
            return new Always();
        }

        @Override
        public Emitter<Number, Part, List<Number>> getEmitter(Map conf, TopologyContext context) {
            class Forgetting extends Emitting implements Emitter<Number, Part, List<Number>> {
                public List<Number> emitPartitionBatch(
                    TransactionAttempt batch, TridentCollector out, Part part, List<Number> last) {
                    return emitNew(part, last, out);
                }
            }
            return new Forgetting();
        }
    }
}
