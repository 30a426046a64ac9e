//! The built `storm` plugin, with these tests in Trident's place.

use serde_json::{Value, json};

use crate::support::{Host, Sandbox, library, numbered, spec, wait_until};

struct Sender {
    session: String,
    seq: u64,
}

impl Sender {
    fn open(host: &Host, partition: u32, partitions: u32) -> Self {
        let hello = json!({"sink": "s", "lineage": "l", "deployment": "d-1", "started": 1, "partition": partition, "partitions": partitions});
        let (status, reply) = host.request("POST /v1/sessions", hello.to_string());
        assert_eq!(status, 200, "{reply}");
        Self {
            session: reply["session"].as_str().unwrap().into(),
            seq: 0,
        }
    }

    fn put(&mut self, host: &Host, txid: u64, attempt: u64, body: &str) -> (u16, Value) {
        self.seq += 1;
        host.request(
            &format!(
                "PUT /v1/sessions/{}/batches/{txid}?seq={}&attempt={attempt}",
                self.session, self.seq
            ),
            body,
        )
    }

    fn seal(&self, host: &Host, txid: u64) {
        assert_eq!(
            host.request(
                &format!("POST /v1/sessions/{}/seal", self.session),
                json!({"txid": txid}).to_string()
            )
            .0,
            200
        );
    }
}

/// The plugin is found only through the registry, under another name.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "registry.json",
        json!({"types": {"trident": {"library": library("hydrant_storm"), "type": "storm"}}})
            .to_string(),
    );
    sandbox.write(
        "spec.json",
        spec(json!({"type": "trident", "listen": "127.0.0.1:0"})).to_string(),
    );
    sandbox
}

#[test]
fn the_last_attempt_at_each_batch_lands_once_through_replays_and_kills() {
    let mut random = fastrand::Rng::with_seed(3);
    let sandbox = sandbox();
    let mut host = Host::listening(&sandbox);
    let mut senders = [0, 1].map(|partition| Sender::open(&host, partition, 2));
    let (mut next_id, mut expected) = (0, Vec::new());
    for txid in 1..=30 {
        let attempts = random.u64(1..4);
        for attempt in 1..=attempts {
            for sender in &mut senders {
                let ids = next_id..next_id + random.i64(0..40);
                next_id = ids.end;
                if attempt == attempts || random.bool() {
                    assert_eq!(
                        sender.put(&host, txid, attempt, &numbered(ids.clone())).0,
                        200
                    );
                    expected.extend(ids.filter(|_| attempt == attempts));
                }
                if random.u8(..20) == 0 {
                    drop(host);
                    host = Host::listening(&sandbox);
                }
            }
        }
    }
    senders[0].seal(&host, 30);
    wait_until("the last batch is in the table", || {
        host.request("GET /v1/batches/30", "").1["partitions"]["1"] == "completed"
    });
    assert_eq!(sandbox.ids(), expected);
    let source = &sandbox
        .hydrant(&["status", "hydrant-data/t", "--json"])
        .json()["sources"]["trident"];
    assert_eq!(
        (
            &source["checkpoint"]["txid"],
            &source["counters"]["processed"]
        ),
        (&json!(30), &json!(expected.len()))
    );
    assert!(
        source["epoch"].as_u64().unwrap() > 2,
        "the seed must kill the host"
    );
}

#[test]
fn a_stop_commits_what_is_final_and_keeps_what_may_be_replayed() {
    let sandbox = sandbox();
    let mut slow = spec(json!({"type": "trident", "listen": "127.0.0.1:0"}));
    slow["tuningConfig"]["commitPeriod"] = json!("PT1H");
    sandbox.write("spec.json", slow.to_string());
    let mut host = Host::listening(&sandbox);
    let mut sender = Sender::open(&host, 0, 1);
    sender.put(&host, 7, 0, &(numbered(0..2) + "{broken\n"));
    sender.put(&host, 8, 0, &numbered(2..4));
    host.stop();
    assert!(
        host.log().contains("Stored 2 records as 2 rows"),
        "{}",
        host.log()
    );
    assert_eq!(sandbox.ids(), [0, 1]);

    let mut host = Host::listening(&sandbox);
    sender.seal(&host, 8);
    host.stop();
    assert_eq!(sandbox.ids(), [0, 1, 2, 3]);
    let rejects = sandbox.rejects();
    assert_eq!(
        rejects
            .iter()
            .map(|it| json!([it["origin"], it["position"], it["raw"]]))
            .collect::<Vec<_>>(),
        [json!(["txid 7, partition 0", 3, "{broken"])]
    );
}

#[test]
fn of_two_hosts_that_start_at_once_one_runs_and_the_other_names_it() {
    let sandbox = sandbox();
    let mut hosts = [Host::start(&sandbox), Host::start(&sandbox)];
    wait_until("one exits", || {
        hosts.iter_mut().any(|host| host.status().is_some())
    });
    let [mut loser, mut winner] = hosts;
    if loser.status().is_none() {
        std::mem::swap(&mut loser, &mut winner);
    }
    loser.exits(3);
    assert!(
        loser.log().contains("owns the source \"trident\""),
        "{}",
        loser.log()
    );
    winner.wait_for_log("listening on");
    let mut sender = Sender::open(&winner, 0, 1);
    sender.put(&winner, 1, 0, &numbered(0..3));
    sender.seal(&winner, 1);
    winner.stop();
    assert_eq!(sandbox.ids(), [0, 1, 2]);
}

#[test]
fn a_bad_request_is_told_why() {
    let sandbox = sandbox();
    let host = Host::listening(&sandbox);
    let mut sender = Sender::open(&host, 0, 1);
    sender.put(&host, 1, 0, "");
    for ((status, reply), expected, text) in [
        (
            host.request("POST /v1/sessions", r#"{"sink": 1}"#),
            400,
            "sink",
        ),
        (
            host.request("PUT /v1/sessions/x/batches/two?seq=1&attempt=0", ""),
            400,
            "\"two\"",
        ),
        (host.request("PUT /v1/sessions/x/batches/2", ""), 400, "seq"),
        (
            host.request("PUT /v1/sessions/x/batches/2?seq=1&attempt=0", ""),
            409,
            "unknown",
        ),
        (host.request("GET /v1/sessions", ""), 405, "POST"),
        (sender.put(&host, 5, 0, ""), 409, "hydrant reset"),
    ] {
        assert!(
            status == expected && reply["message"].as_str().unwrap().contains(text),
            "{status} {reply}"
        );
    }
}

#[test]
fn a_reset_waits_for_the_owner_and_drops_acknowledged_input_only_when_told() {
    for (choice, expected) in [("keep", vec![0, 1, 2]), ("drop", vec![0, 2])] {
        let sandbox = sandbox();
        let reset =
            |flags: &[&str]| sandbox.hydrant(&[&["reset", "hydrant-data/t"], flags].concat());
        let host = Host::listening(&sandbox);
        let mut sender = Sender::open(&host, 0, 1);
        sender.put(&host, 7, 0, &numbered([0]));
        sender.put(&host, 8, 0, &numbered([1]));
        reset(&["--yes", "--unstored", choice]).exits(3, &["another host"]);
        drop(host);
        reset(&["--yes"]).exits(
            2,
            &["txid 8 (45 bytes) was acknowledged", "--unstored keep"],
        );
        reset(&["--unstored", choice]).exits(2, &["add --yes"]);
        assert!(
            reset(&["--unstored", choice, "--yes"])
                .succeeds()
                .contains("txid 8")
        );

        let mut host = Host::listening(&sandbox);
        let mut sender = Sender::open(&host, 0, 1);
        assert_eq!(sender.put(&host, 1, 0, &numbered([2])).0, 200);
        sender.seal(&host, 1);
        host.stop();
        assert_eq!(sandbox.ids(), expected);
    }
}

#[test]
fn a_batch_cannot_grow_past_what_a_later_start_must_hold() {
    let (sandbox, part) = (Sandbox::new(), numbered([1]));
    let config = json!({"type": "storm", "listen": "127.0.0.1:0", "maxPartBytes": 4 * part.len(), "maxSpoolBytes": 1});
    sandbox.write("spec.json", spec(config).to_string());
    let mut host = Host::listening(&sandbox);
    let mut senders: Vec<_> = (0..17)
        .map(|partition| Sender::open(&host, partition, 17))
        .collect();
    let statuses: Vec<_> = senders
        .iter_mut()
        .map(|sender| sender.put(&host, 1, 0, &part.repeat(4)).0)
        .collect();
    assert_eq!(statuses, [[200].repeat(16), vec![413]].concat());
    assert!(
        senders
            .iter_mut()
            .all(|sender| sender.put(&host, 1, 1, &part).0 == 200)
    );
    senders[0].seal(&host, 1);
    host.stop();
    assert_eq!(sandbox.ids(), [1; 17]);
}
