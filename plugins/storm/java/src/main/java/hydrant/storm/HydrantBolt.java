package hydrant.storm;

import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.utils.TupleUtils;
import org.apache.storm.utils.Utils;

/**
 * Sends a core Storm topology's tuples to Hydrant's {@code receiver} plugin, in place of Tranquility's BeamBolt.
 *
 * <p>A tuple is acked only once it is durable, and the bolt's own retries add nothing. But core Storm has no txids, so
 * a tuple that its spout replays is stored again: this is <b>at least once</b>. {@link HydrantTrident} is exactly once.
 */
public final class HydrantBolt extends BaseRichBolt {
    private static final long serialVersionUID = 1L;
    private static final int MAX_BYTES = 4 << 20;
    private static final long RETRY_PAUSE_MILLIS = 200;

    private final String path;
    private final HydrantOptions options;
    private final int maxTuples;
    private final int flushSeconds;

    private transient OutputCollector collector;
    private transient HostClient client;
    private transient Duration timeout;
    private transient SinkMetrics metrics;
    private transient String producer;
    private transient long seq;
    private transient List<Tuple> tuples;
    private transient Records records;
    /** Tuples still come from upstream after the stop, and must not wait then. */
    private transient boolean isStopped;

    /** A bolt that flushes every 2,000 tuples and every second. */
    public HydrantBolt(String dataSource, HydrantOptions options) {
        this(dataSource, options, 2000, 1);
    }

    /** Keep {@code flushSeconds} well under the message timeout, and {@code maxTuples} under the spouts' pending. */
    public HydrantBolt(String dataSource, HydrantOptions options, int maxTuples, int flushSeconds) {
        if (maxTuples < 1 || flushSeconds < 1) {
            throw new IllegalArgumentException("maxTuples and flushSeconds must be at least 1");
        }
        options.requireSafeUrls();
        path = "/v1/post/" + escaped(dataSource);
        this.options = options;
        this.maxTuples = maxTuples;
        this.flushSeconds = flushSeconds;
    }

    /** Adds the bolt, and a {@link StopSpout} that makes it flush on a deactivate. Declare its input on the result. */
    public BoltDeclarer addTo(TopologyBuilder builder, String id, int parallelism) {
        builder.setSpout(id + "-stop", new StopSpout());
        return builder.setBolt(id, this, parallelism).allGrouping(id + "-stop", StopSpout.STREAM);
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector output) {
        collector = output;
        client = options.clientFor(context.getThisTaskIndex(), conf);
        timeout = options.timeout(conf);
        metrics = new SinkMetrics(context);
        producer = UUID.randomUUID().toString();
        tuples = new ArrayList<>();
        records = new Records();
    }

    @Override
    public void execute(Tuple tuple) {
        if (TupleUtils.isTick(tuple)) {
            flush();
        } else if (isStopSignal(tuple)) {
            isStopped = !tuple.getValues().contains(false);
            flush();
            collector.ack(tuple);
        } else {
            records.add(options.encoder().encode(tuple));
            tuples.add(tuple);
            if (isStopped || tuples.size() >= maxTuples || records.bytes() >= MAX_BYTES) {
                flush();
            }
        }
    }

    /** Best effort: a worker gets a few seconds at most, and its acks may reach nobody. */
    @Override
    public void cleanup() {
        flush();
        client.close();
    }

    @Override
    public Map<String, Object> getComponentConfiguration() {
        return Collections.singletonMap(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, flushSeconds);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
    }

    /** A user's own stream may have the same name. */
    private static boolean isStopSignal(Tuple tuple) {
        return tuple.getSourceStreamId().equals(StopSpout.STREAM)
            && tuple.getValues().stream().allMatch(Boolean.class::isInstance);
    }

    private static String escaped(String name) {
        try {
            return URLEncoder.encode(name, "UTF-8").replace("+", "%20");
        } catch (UnsupportedEncodingException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private void flush() {
        if (tuples.isEmpty()) {
            return;
        }
        long start = System.nanoTime();
        try {
            sendUntil(start + timeout.toNanos());
            metrics.latency.update(System.nanoTime() - start, TimeUnit.NANOSECONDS);
            metrics.rows.inc(tuples.size());
            tuples.forEach(collector::ack);
        } catch (Refusal refusal) {
            collector.reportError(refusal);
            tuples.forEach(collector::fail);
        }
        tuples.clear();
        records = new Records();
    }

    /** Every try has the same sequence number, so the host stores at most one of them. */
    private void sendUntil(long deadline) throws Refusal {
        String number = Long.toString(++seq);
        while (true) {
            try {
                client.send("POST", path, records.body(), "Content-Type", Records.CONTENT_TYPE,
                    "X-Firehose-Producer-Id", producer, "X-Firehose-Producer-Seq", number);
                return;
            } catch (Refusal refusal) {
                metrics.count(refusal);
                boolean isOverdue = System.nanoTime() - deadline > 0;
                if (!refusal.isRetryable || isOverdue || Thread.currentThread().isInterrupted()) {
                    throw refusal;
                }
                Utils.sleep(RETRY_PAUSE_MILLIS);
            }
        }
    }
}
