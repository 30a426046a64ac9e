//! Lookups from files: how they are read, and when a change shows.

use serde_json::{Value, json};

use crate::support::{Host, Sandbox, numbered, spec};

/// Stores what `names.txt` has for each id.
fn job(watch: bool) -> Value {
    let mut job = spec(json!({"type": "local", "files": ["in.json"], "watch": watch}));
    job["lookups"] = json!({"names": {"file": "names.txt", "key": "id", "value": "name"}});
    job["dataSchema"]["dimensionsSpec"]["dimensions"] =
        json!([{"name": "id", "type": "long"}, "name"]);
    job["dataSchema"]["transformSpec"] =
        json!({"transforms": [{"name": "name", "expression": "lookup(id, 'names', '?')"}]});
    job
}

fn names(sandbox: &Sandbox) -> Vec<Value> {
    let mut rows = sandbox.rows();
    rows.sort_by_key(|row| row["id"].as_i64());
    rows.iter().map(|row| row["name"].clone()).collect()
}

#[test]
fn a_lookup_is_read_as_people_save_it() {
    for file in [
        "id,name\n1,Ann\n2,\"Lee, Bo\"\n3,\n",
        "\u{feff}Our people\r\n\r\nAge;NAME; Id\r\n30;Ann;1\r\n40;Lee, Bo;2\r\n;;\r\n30;Ann;1",
        "name\tid\nAnn\t1\nLee, Bo\t2\n",
        "{\"id\": 1, \"name\": \"Ann\"}\n{\"id\": \"2\", \"name\": \"Lee, Bo\"}\n{\"id\": 3}\n",
        "[\n  {\n    \"id\": 1,\n    \"name\": \"Ann\"\n  },\n  {\"id\": 2, \"name\": \"Lee, Bo\"}\n]",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", numbered(1..4));
        sandbox.write("names.txt", file);
        sandbox.run(&job(false)).succeeds();
        assert_eq!(names(&sandbox), ["Ann", "Lee, Bo", "?"], "{file}");
    }
}

#[test]
fn a_lookup_that_cannot_be_used_is_refused_by_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(1..4));
    sandbox
        .run(&job(false))
        .exits(2, &["the lookup \"names\", names.txt: No such file"]);
    for (file, expected) in [
        (
            "id,name\n1,Ann\n1,Bo\n",
            "line 3: the key \"1\" has two values, \"Ann\" and \"Bo\"",
        ),
        (
            "id,title\n1,Ann\n",
            "no record has both \"id\" and \"name\"; its fields are id, title",
        ),
        (
            "{\"id\": 1, \"name\": \"Ann\"}\n{\"id\": 2, \"na\n",
            "line 2: it is not a JSON object",
        ),
    ] {
        sandbox.write("names.txt", file);
        sandbox
            .hydrant(&["check", "spec.json"])
            .exits(2, &[expected]);
    }
}

#[test]
fn a_running_job_takes_a_changed_file_up_and_keeps_the_old_one_if_that_is_broken() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", job(true).to_string());
    sandbox.write("names.txt", "id,name\n1,Ann\n2,Ann\n3,Ann\n4,Ann\n");
    sandbox.write("in.json", numbered([1]));
    let mut host = Host::start(&sandbox);
    sandbox.await_ids([1]);
    for (id, file, logged) in [
        (
            2,
            "id,name\n1,Bo\n2,Bo\n3,Bo\n4,Bo\n5,Bo\n",
            "now has 5 keys",
        ),
        (3, "id,name\n3,Cy\n3,Di\n", "the lookup stays as it was"),
        (4, "id,name\n5,Ed\n", "now has 1 key"),
    ] {
        sandbox.write("names.txt", file);
        host.wait_for_log(logged);
        sandbox.append("in.json", &numbered([id]));
        sandbox.await_ids(1..=id);
    }
    host.stop();
    assert_eq!(names(&sandbox), ["Ann", "Bo", "Bo", "?"]);
}
