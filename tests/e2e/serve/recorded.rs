//! Answers of real Druid 37, which `tests/native/compare.py` has recorded.

use hydrant_values::time::parse_iso;
use serde_json::Value;

use super::Server;
use crate::support::{Sandbox, repository};

fn is_same(got: &Value, want: &Value, key: &str) -> bool {
    match (got, want) {
        (Value::Object(got), Value::Object(want)) => {
            got.len() == want.len()
                && want
                    .iter()
                    .all(|(key, want)| got.get(key).is_some_and(|got| is_same(got, want, key)))
        }
        (Value::Array(got), Value::Array(want)) => {
            got.len() == want.len() && got.iter().zip(want).all(|(a, b)| is_same(a, b, key))
        }
        (Value::Number(got), Value::Number(want)) => {
            let [got, want] = [got, want].map(|it| it.as_f64().unwrap());
            (got - want).abs() <= 1e-5 * want.abs() + 1e-9
        }
        // Druid writes some of a topN's in UTC and others in the period's zone.
        (Value::String(got), Value::String(want)) if key == "timestamp" => {
            parse_iso(got) == parse_iso(want)
        }
        _ => got == want,
    }
}

/// With the cases, each a query and its answer.
pub fn serve_sample() -> (Sandbox, Server, Vec<Value>) {
    let (sandbox, folder) = (Sandbox::new(), repository().join("tests/native/recorded"));
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    sandbox.write("sales.json", read("sales.json"));
    sandbox
        .run(&serde_json::from_str(&read("spec.json")).unwrap())
        .succeeds();
    let cases = Vec::from_iter(
        read("answers.jsonl")
            .lines()
            .map(|it| serde_json::from_str(it).unwrap()),
    );
    assert_eq!(cases.len(), 200);
    let server = Server::start(&sandbox, &[]);
    (sandbox, server, cases)
}

#[test]
fn seeded_queries_get_druids_answers() {
    let (_sandbox, server, cases) = serve_sample();
    for case in cases {
        let mut answer = server.ask(&case["query"]).json(200);
        if case["query"]["queryType"] == "scan" {
            answer = answer[0]["events"].take();
        }
        assert!(is_same(&answer, &case["answer"], ""), "{case}\n{answer}");
    }
}
