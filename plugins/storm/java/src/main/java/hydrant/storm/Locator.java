package hydrant.storm;

import java.net.URI;

/** Finds a host. */
interface Locator {
    URI locate() throws Refusal;

    /** The last address has failed. */
    default void invalidate() {
    }
}
