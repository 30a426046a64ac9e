//! Time, memory, turns and cancelling.

use serde_json::{Value, json};

use super::{Server, query, store};
use crate::support::{Reply, Sandbox, spec, wait_until};

/// It would take hours: each row counts under a million combinations.
fn endless(context: Value) -> Value {
    let list = json!({"type": "expression", "name": "list", "expression": "string_to_array(repeat('a,', 99), ',')"});
    let dimensions = ["a", "b", "c"]
        .map(|name| json!({"type": "default", "dimension": "list", "outputName": name}));
    query(
        json!({"queryType": "groupBy", "virtualColumns": [list], "dimensions": dimensions, "context": context}),
    )
}

fn with_one_turn(options: &[&str]) -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    store(&sandbox, 0..3000);
    let server = Server::start(&sandbox, &[&["--max-queries=1"], options].concat());
    (sandbox, server)
}

fn wait_until_busy(server: &Server) {
    wait_until("the turn is taken", || {
        server
            .ask(&query(json!({"context": {"timeout": 1000}})))
            .status
            == 504
    });
}

#[test]
fn a_query_ends_with_its_own_timeout_or_the_servers_and_gives_its_turn_back() {
    let (sandbox, server) = with_one_turn(&[]);
    assert_eq!(
        server.ask(&endless(json!({"timeout": "50"}))).json(504)["error"],
        "Query timeout"
    );
    assert_eq!(server.total(), 3000);
    let hasty = Server::start(&sandbox, &["--query-timeout=1"]);
    assert_eq!(
        hasty.ask(&endless(json!({"timeout": 3_600_000}))).status,
        504
    );
}

#[test]
fn a_query_is_cancelled_by_its_id_or_by_hanging_up() {
    let (_sandbox, server) = with_one_turn(&[]);
    let named = server.send(&endless(json!({"queryId": "mine"})));
    wait_until_busy(&server);
    assert_eq!(server.request("DELETE /druid/v2/mine", "", "").status, 202);
    assert_eq!(Reply::read(named).json(500)["error"], "Query cancelled");
    assert_eq!(server.total(), 3000);

    let abandoned = server.send(&endless(json!({})));
    wait_until_busy(&server);
    drop(abandoned);
    assert_eq!(
        server
            .ask(&query(json!({"context": {"timeout": 30_000}})))
            .status,
        200
    );
}

#[test]
fn past_a_hundred_that_wait_queries_are_refused() {
    let (_sandbox, server) = with_one_turn(&[]);
    let waiting = Vec::from_iter((0..110).map(|_| server.send(&endless(json!({})))));
    let probe = || server.ask(&query(json!({"context": {"timeout": 1}})));
    wait_until("the queue is full", || probe().status == 429);
    assert_eq!(probe().json(429)["error"], "Query capacity exceeded");
    drop(waiting);
    wait_until("there is room", || {
        server.ask(&query(json!({}))).status == 200
    });
}

#[test]
fn groups_and_rows_count_against_the_memory() {
    let (sandbox, server) = with_one_turn(&["--query-memory=1"]);
    store(&sandbox, 3000..30_000);
    let top = json!({"queryType": "topN", "dimension": "id", "metric": "n", "threshold": 1});
    for large in [top, json!({"queryType": "scan"})] {
        assert_eq!(
            server.ask(&query(large)).json(400)["error"],
            "Resource limit exceeded"
        );
    }
    assert_eq!(server.total(), 30_000);
    let tiny = json!({"granularity": {"type": "duration", "duration": 2}});
    sandbox
        .run(&spec(
            json!({"type": "inline", "data": r#"{"time": "2024-05-06T01:00Z"}"#}),
        ))
        .succeeds();
    server.refuses(&query(tiny), "a million buckets");
}
