package hydrant.storm;

/** A request that did not succeed. If the host could not be reached, it may still have taken effect. */
final class Refusal extends Exception {
    static final String UNREACHABLE = "unreachable";
    private static final long serialVersionUID = 1L;

    /** The host's own word, such as {@code fenced}. */
    final String kind;
    /** Whether the same request may succeed later. */
    final boolean isRetryable;

    Refusal(String kind, boolean isRetryable, String message) {
        super(message);
        this.kind = kind;
        this.isRetryable = isRetryable;
    }

    /** It may pass, since the files can be in the middle of a renewal. */
    static Refusal tls(String message) {
        return new Refusal("tls", true, message);
    }

    static Refusal unreachable(String what, Throwable cause) {
        if (cause instanceof InterruptedException) {
            Thread.currentThread().interrupt();
        }
        return new Refusal(UNREACHABLE, true, "cannot reach " + what + ": " + cause);
    }
}
