//! `hydrant serve`. Druid's real clients and the console's pages are tested in `tests/services`.

mod access;
mod answers;
mod limits;
mod recorded;

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Host, Reply, Sandbox, numbered, send, spec};

struct Server {
    address: String,
    host: Host,
}

impl Server {
    fn start(sandbox: &Sandbox, options: &[&str]) -> Self {
        Self::of(Host::serving(
            sandbox,
            sandbox.command(&["serve", "--listen", "0"]).args(options),
        ))
    }

    fn of(host: Host) -> Self {
        Self {
            address: host.console_address(),
            host,
        }
    }

    fn request(&self, method_and_path: &str, headers: &str, body: &str) -> Reply {
        Reply::read(send(
            &self.address,
            method_and_path,
            headers,
            body.as_bytes(),
        ))
    }

    fn get(&self, path: &str) -> Value {
        self.request(&format!("GET {path}"), "", "").json(200)
    }

    fn send(&self, query: &Value) -> TcpStream {
        send(
            &self.address,
            "POST /druid/v2",
            "",
            query.to_string().as_bytes(),
        )
    }

    fn ask(&self, query: &Value) -> Reply {
        Reply::read(self.send(query))
    }

    #[track_caller]
    fn total(&self) -> Value {
        self.ask(&query(json!({}))).json(200)[0]["result"]["n"].clone()
    }

    #[track_caller]
    fn refuses(&self, query: &Value, words: &str) {
        let message = self.ask(query).json(400)["errorMessage"].clone();
        assert!(message.as_str().unwrap().contains(words), "{message}");
    }
}

/// The sum of `n` in the table `t`, with other keys.
fn query(changes: Value) -> Value {
    let mut query = json!({
        "queryType": "timeseries", "dataSource": "t", "intervals": "2000/2100", "granularity": "all",
        "aggregations": [{"type": "longSum", "name": "n", "fieldName": "n"}],
    });
    query
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    query
}

fn store(sandbox: &Sandbox, ids: std::ops::Range<i64>) {
    sandbox
        .run(&spec(json!({"type": "inline", "data": numbered(ids)})))
        .succeeds();
}
