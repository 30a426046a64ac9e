//! Plays Trident for the conformance kit: two partitions, and a failed attempt with other rows before some batches.

use hydrant_listener::{Framing, LENGTH_PREFIXED, client};
use hydrant_plugin::Result;
use serde_json::json;

use super::config::Config;

const PARTITIONS: usize = 2;
const RECORDS_PER_TXID: usize = 16;

pub(crate) fn send(config: &Config, records: &[Vec<u8>]) -> Result<()> {
    let listener = config.listener();
    let open = |partition| {
        let hello = json!({"sink": "kit", "lineage": "kit", "deployment": "kit-1", "started": 1, "partition": partition, "partitions": PARTITIONS});
        let reply = client::send(
            &listener,
            "POST /v1/sessions",
            &[],
            hello.to_string().as_bytes(),
        )?;
        Ok(format!(
            "/v1/sessions/{}",
            reply["session"].as_str().unwrap_or_default()
        ))
    };
    let sessions = (0..PARTITIONS).map(open).collect::<Result<Vec<_>>>()?;
    let mut seq = 0;
    let mut put = |partition: usize, txid: usize, attempt: u64, records: &[Vec<u8>]| {
        seq += 1;
        let body = Framing::prefixed_body(records);
        let request = format!(
            "PUT {}/batches/{txid}?seq={seq}&attempt={attempt}",
            sessions[partition]
        );
        client::send(
            &listener,
            &request,
            &[("Content-Type", LENGTH_PREFIXED)],
            &body,
        )
    };
    let batches = records.chunks(RECORDS_PER_TXID);
    let last = json!({"txid": batches.len()});
    for (txid, batch) in (1..).zip(batches) {
        if txid % 3 == 0 {
            put(0, txid, 0, &[b"a row of an attempt that failed".to_vec()])?;
        }
        let (first, second) = batch.split_at(batch.len() / 2);
        put(0, txid, 1, first)?;
        put(1, txid, 1, second)?;
    }
    client::send(
        &listener,
        &format!("POST {}/seal", sessions[0]),
        &[],
        last.to_string().as_bytes(),
    )
    .map(drop)
}
