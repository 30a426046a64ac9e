package hydrant.storm;

import java.nio.charset.StandardCharsets;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.ITuple;

/**
 * A tuple as a JSON object.
 *
 * @param fields those of every tuple, if they are known. A Trident tuple builds its own anew each time that it is asked
 */
record JsonEncoder(Fields fields) implements RecordEncoder {
    @Override
    public byte[] encode(ITuple tuple) {
        return Json.object(fields == null ? tuple.getFields() : fields, tuple.getValues())
            .getBytes(StandardCharsets.UTF_8);
    }
}
