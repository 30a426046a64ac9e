package hydrant.storm;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the host when Trident has committed a batch. The last one has no successor that would, as after a kill. */
final class TailSealer implements Runnable {
    private static final Logger LOG = LoggerFactory.getLogger(TailSealer.class);
    private static final long PERIOD_MILLIS = 200;
    private static final long PAUSE_AFTER_REFUSAL_MILLIS = 1000;

    private final Sender sender;
    private final CoordinatorState trident;
    /** Trident never tells a state that it is over, so this ends with the task's own thread. */
    private final Thread task = Thread.currentThread();
    private String lastRefusal = "";

    private TailSealer(Sender sender, CoordinatorState trident) {
        this.sender = sender;
        this.trident = trident;
    }

    static void start(Sender sender, CoordinatorState trident) {
        Thread thread = new Thread(new TailSealer(sender, trident), Thread.currentThread().getName() + "-hydrant");
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void run() {
        try {
            boolean isHealthy = true;
            while (task.isAlive()) {
                task.join(isHealthy ? PERIOD_MILLIS : PAUSE_AFTER_REFUSAL_MILLIS);
                isHealthy = sealCommitted();
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        } finally {
            sender.close();
            trident.close();
        }
    }

    private boolean sealCommitted() {
        try {
            sender.seal(trident.currentTxid() - 1);
            lastRefusal = "";
            return true;
        } catch (Refusal refusal) {
            if (!refusal.kind.equals(lastRefusal)) {
                LOG.warn("cannot seal the last batch yet: {}", refusal.getMessage());
            }
            lastRefusal = refusal.kind;
            return false;
        }
    }
}
