package hydrant.storm;

import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/** One partition's side of the protocol: its session, its parts and its seals. */
final class Sender implements AutoCloseable {
    private static final String FENCED = "fenced";

    private final HostClient client;
    private final Map<String, Object> hello;
    private final Lineage lineage;
    private volatile Session session;
    /** Only the task's own thread sends parts. */
    private long seq;
    /** Starts at the first txid, so that a new task owes one seal: that of its predecessor's last batch. */
    private volatile long newestSent = 1;
    /** Only the sealer's thread seals. */
    private long newestSealed;

    interface Lineage {
        String read() throws Refusal;
    }

    private static final class Session {
        final String path;
        final long opened = Envelope.tick();

        Session(String path) {
            this.path = path;
        }
    }

    Sender(HostClient client, Map<String, Object> hello, Lineage lineage) {
        this.client = client;
        this.hello = hello;
        this.lineage = lineage;
    }

    /** Opens a session if there is none. */
    void open() throws Refusal {
        if (session == null) {
            replace(null);
        }
    }

    void send(Envelope envelope) throws Refusal {
        open();
        Session used = session;
        // A worker that was frozen, replaced and woken can open a new session. Its old batch must not travel under it,
        // since it would overwrite the part that its successor has sent.
        if (used.opened > envelope.begun) {
            throw new Refusal(FENCED, true, "this batch began before its session with Hydrant, so it is replayed");
        }
        long txid = envelope.attempt.getTransactionId();
        newestSent = Math.max(newestSent, txid);
        String part = "/batches/" + txid + "?seq=" + ++seq + "&attempt=" + envelope.attempt.getAttemptId();
        try {
            client.send("PUT", used.path + part, envelope.records.body(), "Content-Type", Records.CONTENT_TYPE);
        } catch (Refusal refusal) {
            if (refusal.kind.equals(FENCED)) {
                replace(used);
            }
            throw refusal;
        }
    }

    /**
     * Takes a lost session back only while one of its own batches is unsealed. A replaced worker that lives on still
     * sees txids rise, and would otherwise fence its successor at every one.
     */
    void seal(long txid) throws Refusal {
        if (txid <= newestSealed) {
            return;
        }
        open();
        Session used = session;
        Map<String, Object> request = Collections.singletonMap("txid", txid);
        try {
            client.post(used.path + "/seal", request);
        } catch (Refusal refusal) {
            if (!refusal.kind.equals(FENCED) || newestSealed >= newestSent) {
                throw refusal;
            }
            replace(used);
            client.post(session.path + "/seal", request);
        }
        newestSealed = txid;
    }

    @Override
    public void close() {
        client.close();
    }

    /** Does nothing if the other thread has replaced it already, since that would fence the new one. */
    private synchronized void replace(Session old) throws Refusal {
        if (session == old) {
            Map<String, Object> request = new HashMap<>(hello);
            request.put("lineage", lineage.read());
            String id = Json.textField(client.post("/v1/sessions", request), "session");
            if (!id.matches("[\\w-]+")) {
                throw new Refusal("other", false, "the server gave no session, so it is not Hydrant's storm plugin");
            }
            session = new Session("/v1/sessions/" + id);
        }
    }
}
