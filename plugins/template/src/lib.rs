//! A Hydrant connector. `cargo doc --open -p hydrant-plugin` explains each method, and the optional ones.

use std::time::Duration;

use hydrant_plugin::{Commit, Context, Firehose, FirehoseFactory, Poll, Record, Result};
use serde_json::{Value, json};

/// Makes numbered events, one for each second.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {
    /// How many events there are.
    count: u64,
}

struct Events {
    next: u64,
    count: u64,
}

impl FirehoseFactory for Events {
    const TYPE: &str = "template";
    type Config = Config;

    fn connect(config: Config, context: Context) -> Result<Self> {
        // The position was stored in the same commit as the rows, so going on from it is exactly once.
        Ok(Self {
            next: context.position("next")?.unwrap_or(0),
            count: config.count,
        })
    }

    fn is_finite(_: &Config) -> bool {
        true
    }

    fn self_test() -> Option<Value> {
        Some(json!({"count": 500}))
    }
}

impl Firehose for Events {
    fn has_more(&mut self, _timeout: Duration) -> Result<Poll> {
        Ok(if self.next < self.count {
            Poll::Ready
        } else {
            Poll::Ended
        })
    }

    fn next_row(&mut self) -> Result<Record<'_>> {
        let parity = if self.next.is_multiple_of(2) {
            "even"
        } else {
            "odd"
        };
        let event = json!({"time": 1_767_225_600_000 + 1000 * self.next, "id": self.next, "parity": parity});
        self.next += 1;
        Ok(Record::new(event.to_string().into_bytes()))
    }

    fn commit(&mut self) -> Result<Commit<Self>> {
        Ok(Commit::new().position("next", self.next))
    }
}

hydrant_plugin::export!(Events);

#[test]
fn a_second_run_gives_nothing_again() -> Result<()> {
    let mut host = hydrant_plugin::testing::MemoryHost::<Events>::new(json!({"count": 3}));
    assert_eq!([host.run()?.len(), host.run()?.len()], [3, 0]);
    Ok(())
}
