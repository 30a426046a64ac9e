use hydrant_formats::Chunk;
use serde_json::json;

use super::{BatchReader, Outlet, Plan, Reject, Row, Work};

#[derive(Default)]
struct Keys(Vec<Vec<u8>>, Vec<Reject>);

impl Outlet for Keys {
    fn row(&mut self, row: &Row) {
        self.0.push(row.key.clone());
    }

    fn reject(&mut self, reject: Reject) {
        self.1.push(reject);
    }
}

#[test]
fn messages_that_are_read_as_lines_keep_their_rows_times_and_positions() {
    let spec = json!({
        "dataSchema": {"dataSource": "t", "timestampSpec": {"column": "source.time"},
                       "dimensionsSpec": {"dimensions": [{"name": "id", "type": "long"}]}},
        "ioConfig": {"firehose": {"type": "test"}, "inputFormat": {"type": "json"}}});
    let plan = Plan::new(
        &hydrant_spec::parse(&spec.to_string(), "spec.json").unwrap()[0],
        Vec::new(),
    );
    let messages: [&[u8]; 8] = [
        br#"{"id":1}"#,
        br#"{"id":2}{"id":3}"#,
        br#"{"id":4} and {}"#,
        br#"{"id":"x"}"#,
        br#"{"id":"5}"#,
        br#"{"id":6,"a":{}"#,
        b"{\r\"id\":7}",
        b"{\"id\":\"\xff\"}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for kinds in [messages.len() - 1, messages.len()] {
        let mut chunk = Chunk::default();
        let push = |chunk: &mut Chunk, message: &[u8]| {
            chunk.data.extend_from_slice(message);
            chunk.ends.push(chunk.data.len() as u32);
            chunk.positions.push(3 * chunk.ends.len() as u64);
            chunk.times.push(chunk.ends.len() as i64);
        };
        let read = |chunk: &Chunk| {
            let (work, mut keys) = (
                Work {
                    chunk,
                    place: 0,
                    await_turn: &|| (),
                },
                Keys::default(),
            );
            BatchReader::new(&plan).read(&work, &mut keys);
            (
                keys.0,
                keys.1
                    .into_iter()
                    .map(|it| (it.position, it.reason, it.raw))
                    .collect::<Vec<_>>(),
            )
        };
        (0..3000).for_each(|_| push(&mut chunk, messages[random.usize(..kinds)]));
        let joined = read(&chunk);
        // This gives no record, and makes the batch be read message by message.
        push(&mut chunk, b"\n");
        assert!(joined.0.len() > 1000 && joined.1.len() > 1000);
        assert_eq!(joined, read(&chunk));
    }
}
