package hydrant.storm;

import java.util.Map;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.spout.ITridentSpout;
import org.apache.storm.trident.topology.MasterBatchCoordinator;
import org.apache.storm.tuple.Fields;

/** Puts a {@link MasterFence} on the master that drives a spout. */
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
        // The bolt that makes each batch's metadata asks for a coordinator too.
        if (context.getThisStreams().contains(MasterBatchCoordinator.SUCCESS_STREAM_ID)) {
            context.addTaskHook(new MasterFence(new CoordinatorState(conf, txId)));
        }
        return spout.getCoordinator(txId, conf, context);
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
}
