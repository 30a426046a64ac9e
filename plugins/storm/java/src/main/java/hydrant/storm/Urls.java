package hydrant.storm;

import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;

/** The URLs of hosts. */
final class Urls {
    private static final int MAX_PORT = 65_535;

    private Urls() {
    }

    static URI checked(String url) {
        // First, since every other message quotes the URL.
        if (url.matches("([^/]*//)?[^/]*@.*")) {
            throw new IllegalArgumentException("a host's URL takes no user or password; use withToken");
        }
        URI uri = URI.create(url.replaceAll("/+$", ""));
        if (!(isHttps(uri) || "http".equals(uri.getScheme())) || uri.getHost() == null || uri.getPort() > MAX_PORT) {
            throw new IllegalArgumentException("\"" + url + "\" is not a URL such as http://127.0.0.1:8210");
        }
        return uri;
    }

    static boolean isHttps(URI url) {
        return "https".equals(url.getScheme());
    }

    /** Without the brackets of an IPv6 address. */
    static String host(URI url) {
        return url.getHost().replaceAll("[\\[\\]]", "");
    }

    static int port(URI url) {
        if (url.getPort() >= 0) {
            return url.getPort();
        }
        return isHttps(url) ? 443 : 80;
    }

    /** No name is looked up, since it may stand for another address on the worker, or tomorrow. */
    static boolean isLoopback(URI url) {
        String host = url.getHost();
        if (!host.startsWith("[")) {
            return host.equalsIgnoreCase("localhost") || host.matches("127(\\.\\d{1,3}){3}");
        }
        try {
            return InetAddress.getByName(host).isLoopbackAddress();
        } catch (UnknownHostException noAddress) {
            return false;
        }
    }
}
