package hydrant.storm;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.time.ZonedDateTime;
import java.util.Collection;
import java.util.Date;
import java.util.Iterator;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The little JSON that the connector needs, so that it brings no library into a topology's jar. */
final class Json {
    private static final Pattern ESCAPE = Pattern.compile("\\\\([\"\\\\])");

    private Json() {
    }

    static String object(Iterable<?> names, Iterable<?> values) {
        return writeObject(new StringBuilder(128), names, values).toString();
    }

    static String object(Map<?, ?> map) {
        return object(map.keySet(), map.values());
    }

    /** A text field of one of the host's flat replies, or the empty string. */
    static String textField(String json, String name) {
        Matcher field = Pattern.compile("\"" + name + "\":\\s*\"((?:[^\"\\\\]++|\\\\.)*+)\"").matcher(json);
        return field.find() ? ESCAPE.matcher(field.group(1)).replaceAll("$1") : "";
    }

    private static StringBuilder writeObject(StringBuilder json, Iterable<?> names, Iterable<?> values) {
        json.append('{');
        Iterator<?> value = values.iterator();
        String separator = "";
        for (Object name : names) {
            write(quote(json.append(separator), String.valueOf(name)).append(':'), value.next());
            separator = ",";
        }
        return json.append('}');
    }

    private static StringBuilder write(StringBuilder json, Object value) {
        if (value instanceof String) {
            return quote(json, (String) value);
        } else if (value == null || value instanceof Boolean || value instanceof Long || value instanceof Integer) {
            return json.append(value);
        } else if (value instanceof Number && Double.isFinite(((Number) value).doubleValue())) {
            return json.append(value);
        } else if (value instanceof Date) {
            return json.append(((Date) value).getTime());
        } else if (value instanceof ZonedDateTime) {
            return quote(json, ((ZonedDateTime) value).toOffsetDateTime().toString());
        } else if (value instanceof byte[]) {
            return write(json, ByteBuffer.wrap((byte[]) value));
        } else if (value instanceof ByteBuffer) {
            return quote(json, text((ByteBuffer) value));
        } else if (value instanceof Map<?, ?>) {
            Map<?, ?> map = (Map<?, ?>) value;
            return writeObject(json, map.keySet(), map.values());
        } else if (value.getClass().isArray()) {
            IntStream indexes = IntStream.range(0, Array.getLength(value));
            return write(json, indexes.mapToObj(index -> Array.get(value, index)).collect(Collectors.toList()));
        } else if (value instanceof Collection<?>) {
            json.append('[');
            String separator = "";
            for (Object item : (Collection<?>) value) {
                write(json.append(separator), item);
                separator = ",";
            }
            return json.append(']');
        }
        return quote(json, value.toString());
    }

    /** Bytes that are not UTF-8 are spelt in hexadecimal, so that none is lost and different values stay apart. */
    private static String text(ByteBuffer bytes) {
        try {
            return StandardCharsets.UTF_8.newDecoder().decode(bytes.duplicate()).toString();
        } catch (CharacterCodingException notText) {
            IntStream indexes = IntStream.range(bytes.position(), bytes.limit());
            return indexes.mapToObj(index -> String.format("%02x", bytes.get(index)))
                .collect(Collectors.joining("", "0x", ""));
        }
    }

    private static StringBuilder quote(StringBuilder json, String text) {
        json.append('"');
        int plainFrom = 0;
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            // A surrogate without its partner would become a question mark in UTF-8.
            if (c < ' ' || c == '"' || c == '\\' || Character.isSurrogate(c)) {
                json.append(text, plainFrom, i).append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
                plainFrom = i + 1;
            }
        }
        return (plainFrom == 0 ? json.append(text) : json.append(text, plainFrom, text.length())).append('"');
    }
}
