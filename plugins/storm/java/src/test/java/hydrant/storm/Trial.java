package hydrant.storm;

import hydrant.examples.KafkaBolt;
import hydrant.examples.KafkaTrident;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/**
 * Drives Storm for the tests in {@code tests/services}: LocalCluster on the ZooKeeper port in its argument, or else a
 * real cluster. Each line of standard input is a command, a topology's name and {@code key=value} settings.
 */
public final class Trial {
    private final LocalCluster local;
    private final Nimbus.Iface nimbus;

    private Trial(String[] arguments) throws Exception {
        local = arguments.length == 0 ? null : new LocalCluster("127.0.0.1", Long.valueOf(arguments[0]));
        nimbus = local != null ? local : NimbusClient.Builder.withConf(Utils.readStormConfig()).build().getClient();
    }

    public static void main(String[] arguments) throws Exception {
        Trial trial = new Trial(arguments);
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line = commands.readLine(); line != null; line = commands.readLine()) {
            String[] words = line.split(" ");
            Map<String, String> settings = new HashMap<>();
            for (int i = 2; i < words.length; i++) {
                settings.put(words[i].split("=", 2)[0], words[i].split("=", 2)[1]);
            }
            System.out.println("done " + trial.perform(words[0], words[1], settings).replace('\n', ' '));
        }
        Runtime.getRuntime().halt(0);
    }

    private String perform(String command, String name, Map<String, String> settings) throws Exception {
        switch (command) {
            case "submit" -> submit(name, settings);
            case "deactivate" -> nimbus.deactivate(name);
            case "kill" -> {
                KillOptions options = new KillOptions();
                options.set_wait_secs(Integer.parseInt(settings.get("wait")));
                nimbus.killTopologyWithOpts(name, options);
                while (nimbus.getTopologySummaries().stream().anyMatch(topology -> topology.get_name().equals(name))) {
                    Thread.sleep(100);
                }
            }
            case "errors" -> {
                return nimbus.getTopologyInfoByName(name).get_errors().values().toString();
            }
            default -> throw new IllegalArgumentException(command);
        }
        return "";
    }

    private void submit(String name, Map<String, String> settings) throws Exception {
        Config conf = new Config();
        conf.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, Integer.valueOf(settings.get("interval")));
        conf.put(Config.TOPOLOGY_ENABLE_MESSAGE_TIMEOUTS, true);
        conf.setMessageTimeoutSecs(Integer.parseInt(settings.get("timeout")));
        conf.setNumWorkers(local == null ? 2 : 1);
        String brokers = settings.get("brokers");
        StormTopology topology = switch (settings.get("kind")) {
            case "kafka" -> KafkaTrident.build(conf, brokers, name, settings.get("urls"));
            case "kafka-bolt" -> KafkaBolt.build(brokers, name, settings.get("urls"));
            case "unguarded" -> TrialTopologies.unguarded(brokers, name, settings.get("urls"));
            case "bolt" -> TrialTopologies.bolt(settings);
            default -> TrialTopologies.numbered(conf, settings);
        };
        if (local == null) {
            StormSubmitter.submitTopology(name, conf, topology);
        } else {
            local.submitTopology(name, conf, topology);
        }
    }
}
