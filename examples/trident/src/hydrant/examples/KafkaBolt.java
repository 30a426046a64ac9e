package hydrant.examples;

import hydrant.storm.HydrantBolt;
import hydrant.storm.HydrantOptions;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * Core Storm, at least once: a Kafka spout, a parse bolt and HydrantBolt. The arguments are the brokers, a topic of
 * {@code time,symbol,price} lines and the receiver's URL. The data source is named after the topic.
 */
public final class KafkaBolt {
    private KafkaBolt() {
    }

    public static void main(String[] arguments) throws Exception {
        Config conf = new Config();
        conf.setMaxSpoutPending(10_000);
        StormSubmitter.submitTopology(arguments[1], conf, build(arguments[0], arguments[1], arguments[2]));
    }

    public static StormTopology build(String brokers, String topic, String url) {
        TopologyBuilder builder = new TopologyBuilder();
        KafkaSpoutConfig<String, String> kafka =
            KafkaSpoutConfig.builder(brokers, topic).setProp("group.id", "hydrant-" + topic).build();
        builder.setSpout("kafka", new KafkaSpout<>(kafka));
        builder.setBolt("parse", new Parse()).shuffleGrouping("kafka");
        new HydrantBolt(topic, HydrantOptions.urls(url)).addTo(builder, "hydrant", 2).shuffleGrouping("parse");
        return builder.createTopology();
    }

    private static final class Parse extends BaseBasicBolt {
        private static final long serialVersionUID = 1L;

        /** A short line goes on with nulls, so that the host keeps it as a reject if it has no time. */
        @Override
        public void execute(Tuple message, BasicOutputCollector collector) {
            String[] cells = String.valueOf(message.getStringByField("value")).split(",", 3);
            collector.emit(new Values((Object[]) java.util.Arrays.copyOf(cells, 3)));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("time", "symbol", "price"));
        }
    }
}
