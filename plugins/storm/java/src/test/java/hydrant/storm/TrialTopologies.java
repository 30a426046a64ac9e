package hydrant.storm;

import hydrant.examples.KafkaTrident;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.FailedException;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.trident.Stream;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.BaseFilter;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.state.BaseStateUpdater;
import org.apache.storm.trident.state.State;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** The topologies that {@link Trial} submits. Each injected failure is printed, so that a test can see that it came. */
final class TrialTopologies {
    private TrialTopologies() {
    }

    static StormTopology numbered(Config conf, Map<String, String> settings) {
        NumberedSpouts spouts = new NumberedSpouts(Long.parseLong(settings.get("first")),
            Long.parseLong(settings.get("end")), Integer.parseInt(settings.get("batch")));
        TridentTopology topology = new TridentTopology();
        HydrantTrident hydrant = new HydrantTrident(settings.get("txId"), conf);
        boolean isOpaque = settings.get("kind").equals("opaque");
        Stream stream = hydrant.newStream(topology, isOpaque ? spouts.new Opaque() : spouts.new Transactional());
        double failures = Double.parseDouble(settings.get("failures"));
        if (failures > 0) {
            stream = stream.shuffle().filter(new FailsBefore(failures / (3 * spouts.batchRows)));
            stream.global().partitionPersist((config, metrics, index, count) -> new FailsAfter(failures),
                NumberedSpouts.FIELDS, new Ignores());
        }
        Stream routed = settings.get("routing").equals("shuffle") ? stream.shuffle() : stream;
        hydrant.persist(routed, NumberedSpouts.FIELDS, options(settings))
            .parallelismHint(Integer.parseInt(settings.get("partitions")));
        return topology.build();
    }

    /** As the Kafka example, but on a stream that Storm itself creates. */
    static StormTopology unguarded(String brokers, String topic, String url) {
        TridentTopology topology = new TridentTopology();
        Stream messages = topology.newStream(topic, KafkaTrident.spout(brokers, topic)).parallelismHint(2).shuffle();
        HydrantOptions options = HydrantOptions.urls(url).withEncoder(RecordEncoder.field("value"));
        HydrantTrident.sink(messages, new Fields("value"), new HydrantState.Factory(topic, topic, options))
            .parallelismHint(4);
        return topology.build();
    }

    /** Its bolt is flushed by no tick, and by size only as often as the settings say. */
    static StormTopology bolt(Map<String, String> settings) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new OnceEach(Long.parseLong(settings.get("end"))));
        new HydrantBolt("t", options(settings), Integer.parseInt(settings.get("batch")), 3600)
            .addTo(builder, "hydrant", 2).shuffleGrouping("numbers");
        return builder.createTopology();
    }

    private static HydrantOptions options(Map<String, String> settings) {
        HydrantOptions options = settings.containsKey("zookeeper") ? HydrantOptions.zooKeeper(settings.get("zookeeper"))
            : HydrantOptions.urls(settings.get("urls").split(","));
        if (settings.containsKey("ca")) {
            options = options.withCa(settings.get("ca"));
        }
        if (settings.containsKey("certificate")) {
            options = options.withClientCertificate(settings.get("certificate"), settings.get("key"));
        }
        if (settings.containsKey("keyStore")) {
            options = options.withKeyStore(settings.get("keyStore"), Password.fromEnvironment("STORE_PASSWORD"));
        }
        if (settings.containsKey("tokenVariable")) {
            options = options.withTokenFromEnvironment(settings.get("tokenVariable"));
        }
        return settings.containsKey("token") ? options.withToken(settings.get("token")) : options;
    }

    private static void failSometimes(double chance, String when) {
        if (ThreadLocalRandom.current().nextDouble() < chance) {
            System.err.println("injected a failure " + when);
            throw new FailedException();
        }
    }

    private static final class FailsBefore extends BaseFilter {
        private static final long serialVersionUID = 1L;
        private final double chance;

        FailsBefore(double chance) {
            this.chance = chance;
        }

        @Override
        public boolean isKeep(TridentTuple tuple) {
            failSometimes(chance, "before the request");
            return true;
        }
    }

    /** Commits beside Hydrant's state, so its failure replays a batch that the host has acknowledged. */
    private static final class FailsAfter implements State {
        private final double chance;

        FailsAfter(double chance) {
            this.chance = chance;
        }

        @Override
        public void beginCommit(Long txid) {
        }

        @Override
        public void commit(Long txid) {
            failSometimes(chance, "after the request");
        }
    }

    private static final class Ignores extends BaseStateUpdater<State> {
        private static final long serialVersionUID = 1L;

        @Override
        public void updateState(State state, List<TridentTuple> tuples, TridentCollector collector) {
        }
    }

    /** Never replays, so whatever the bolt loses stays lost. */
    private static final class OnceEach extends BaseRichSpout {
        private static final long serialVersionUID = 1L;
        private final long end;
        private long next;
        private transient SpoutOutputCollector collector;

        OnceEach(long end) {
            this.end = end;
        }

        @Override
        @SuppressWarnings("rawtypes") // As Storm 1 declares it.
        public void open(Map conf, TopologyContext context, SpoutOutputCollector output) {
            collector = output;
        }

        @Override
        public void nextTuple() {
            if (next < end) {
                collector.emit(new Values(1_714_979_289_000L, next++, NumberedSpouts.NOTE));
                if (next == end) {
                    System.err.println("emitted all");
                }
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(NumberedSpouts.FIELDS);
        }
    }
}
