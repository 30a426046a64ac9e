package hydrant.storm;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.storm.tuple.ITuple;

/** Turns a tuple into a record, which the host parses with its spec's input format. */
@FunctionalInterface
public interface RecordEncoder extends Serializable {
    /** The record's bytes, which may hold line breaks. An empty array stores nothing. */
    byte[] encode(ITuple tuple);

    /** The tuple's fields as a JSON object. This is the default. */
    static RecordEncoder json() {
        return new JsonEncoder(null);
    }

    /** One field that already is the record, as a string or as bytes. Null stores nothing. */
    static RecordEncoder field(String name) {
        return tuple -> {
            Object value = tuple.getValueByField(name);
            if (value instanceof byte[]) {
                return (byte[]) value;
            } else if (value instanceof ByteBuffer) {
                byte[] bytes = new byte[((ByteBuffer) value).remaining()];
                ((ByteBuffer) value).duplicate().get(bytes);
                return bytes;
            }
            return value == null ? new byte[0] : value.toString().getBytes(StandardCharsets.UTF_8);
        };
    }
}
