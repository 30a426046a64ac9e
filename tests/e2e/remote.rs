//! The source `http`, and with it the ledger of all remote sources. The clouds' emulators are in `tests/services`.

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, Site, numbered, spec, task, wait_until};

fn http(uris: &[&String]) -> Value {
    json!({"type": "http", "uris": uris})
}

#[test]
fn a_rerun_reads_what_is_new_and_counts_no_changed_or_copied_object_twice() {
    for has_versions in [true, false] {
        let (sandbox, site) = (Sandbox::new(), Site::start(has_versions));
        let (a, b) = (site.put("/a", numbered(0..10)), site.put("/b", ""));
        let run = |uris: &[&String]| sandbox.run(&spec(http(uris)));
        assert_eq!(run(&[&a, &b, &a]).json()["processed"], 10);
        site.content().sent_bytes = 0;
        assert_eq!(run(&[&a, &b]).json()["processed"], 0);
        assert_eq!(site.content().sent_bytes == 0, has_versions);

        site.put("/a", numbered(0..15));
        site.put("/b", numbered(20..25));
        let copies = [
            site.put("/c", numbered(0..18)),
            site.put(
                "/d",
                zstd::encode_all(numbered(20..25).as_bytes(), 1).unwrap(),
            ),
        ];
        let cut_short = site.put("/f", numbered(0..7));
        let alike = site.put("/e", numbered([20, 30]));
        run(&[&a, &b, &copies[0], &copies[1], &alike, &cut_short]).succeeds();
        let expected = Vec::from_iter((0..18).chain([20]).chain(20..25).chain([30]));
        assert_eq!(sandbox.ids(), expected);

        for edit in [
            numbered((0..15).rev()),
            numbered((0..15).map(|id| id + i64::from(id == 7))),
            numbered(0..5),
        ] {
            site.put("/a", edit);
            run(&[&a]).exits(1, &[&a, "the part that was already read has changed"]);
        }
        assert_eq!(sandbox.ids(), expected);
    }
}

#[test]
fn an_appending_job_does_not_repeat_what_a_replace_has_read() {
    let (sandbox, site) = (Sandbox::new(), Site::start(true));
    let (a, b) = (
        site.put("/a", numbered(0..5)),
        site.put("/b", numbered(5..9)),
    );
    sandbox.run(&task(http(&[&a]))).succeeds();
    let mut appending = spec(http(&[&a, &b]));
    appending["ioConfig"]["id"] = "daily".into();
    sandbox.run(&appending).succeeds();
    assert_eq!(sandbox.ids(), Vec::from_iter(0..9));
}

#[test]
fn a_large_object_comes_whole_through_broken_connections_and_a_kill() {
    let (sandbox, site) = (Sandbox::new(), Site::start(true));
    let padding = format!("\"pad\":\"{}\",\"n\"", "x".repeat(1000));
    let url = site.put("/large", numbered(0..40_000).replace("\"n\"", &padding));
    let mut job = spec(http(&[&url]));
    job["tuningConfig"]["commitPeriod"] = "PT0.001S".into();
    sandbox.write("spec.json", job.to_string());
    let mut host = Host::start(&sandbox);
    wait_until("some rows are stored", || {
        sandbox
            .path("hydrant-data/t/_delta_log/00000000000000000003.json")
            .exists()
            || host.status().is_some()
    });
    drop(host);
    assert!(
        site.content()
            .requests
            .iter()
            .any(|it| it.contains("range: bytes=4194304-"))
    );
    site.content().cuts = 5;
    sandbox.run(&job).succeeds();
    assert_eq!(sandbox.ids(), Vec::from_iter(0..40_000));
}

#[test]
fn under_watch_an_object_that_is_edited_or_missing_is_set_aside_and_the_others_go_on() {
    let (sandbox, site) = (Sandbox::new(), Site::start(true));
    let (a, b) = (site.put("/a", numbered(0..3)), format!("{}/b", site.url));
    sandbox.write(
        "spec.json",
        spec(json!({"type": "http", "uris": [a, b], "watch": true})).to_string(),
    );
    let mut host = Host::start(&sandbox);
    let await_set_aside = |expected: &String| {
        wait_until("status shows it", || {
            let status = sandbox
                .hydrant(&["status", "hydrant-data/t", "--json"])
                .json();
            status["sources"]["http"]["setAside"]
                .as_object()
                .is_some_and(|all| all.keys().eq([expected]))
        });
    };
    sandbox.await_ids(0..3);
    await_set_aside(&b);
    site.put("/a", numbered([0, 9, 2]));
    site.put("/b", numbered(3..5));
    await_set_aside(&a);
    site.put("/a", numbered([0, 1, 2, 5]));
    sandbox.await_ids(0..6);
    host.stop();
}

#[test]
fn no_secret_follows_a_redirect_or_reaches_the_table_or_the_log() {
    let (sandbox, site, mirror) = (Sandbox::new(), Site::start(true), Site::start(true));
    let copy = mirror.put("/a", numbered(0..3) + "no record\n");
    site.content().redirects.insert("/a".into(), copy);
    let run = |signature: &str| {
        let url = format!("{}/a?day=1&X-Amz-Signature={signature}", site.url)
            .replace("//", "//ann:secret-1@");
        sandbox.write(
            "spec.json",
            spec(json!({"type": "http", "uris": [url], "requestHeaders": {"X-Key": "secret-2"}}))
                .to_string(),
        );
        sandbox.hydrant(&["run", "spec.json", "--verbose"])
    };
    let runs = [run("secret-3"), run("secret-4")];
    assert_eq!(sandbox.ids(), [0, 1, 2]);
    let first = site.content().requests[0].clone();
    assert!(
        ["authorization: basic", "secret-2", "secret-3"]
            .iter()
            .all(|it| first.contains(it))
    );
    assert!(
        mirror
            .content()
            .requests
            .iter()
            .all(|it| !it.contains("secret") && !it.contains("authorization"))
    );
    assert!(
        runs.iter()
            .all(|run| !run.succeeds().contains("secret-") && !run.stderr.contains("secret-"))
    );
    assert_eq!(
        sandbox.rejects()[0]["origin"],
        format!("{}/a?day=1", site.url)
    );
    let mut search = std::process::Command::new("grep");
    Finished::of(
        search
            .arg("-r")
            .arg("secret-")
            .arg(sandbox.path("hydrant-data")),
    )
    .exits(1, &[]);
}

#[test]
fn check_names_the_sources_problems_beside_the_schemas() {
    let sandbox = Sandbox::new();
    for (source, expected) in [
        (
            json!({"type": "hdfs", "paths": "/day"}),
            "Hydrant does not support Druid's source \"hdfs\"",
        ),
        (
            json!({"type": "static-s3", "uris": ["gs://bucket/a"]}),
            "uris[0]: expected s3://BUCKET/PATH",
        ),
        (
            json!({"type": "azureStorage", "prefixes": ["azureStorage://a@b/c/"]}),
            "with no user or password",
        ),
        (
            json!({"type": "google", "objectGlob": "**.json"}),
            "it needs uris, prefixes or objects",
        ),
        (
            json!({"type": "http", "uris": ["file:///etc/passwd"]}),
            "starts with http://",
        ),
    ] {
        let mut job = spec(source);
        job["dataSchema"]["metricsSpec"][0]["type"] = "tDigestSketch".into();
        sandbox.write("spec.json", job.to_string());
        sandbox
            .hydrant(&["check", "spec.json"])
            .exits(2, &["the aggregator \"tDigestSketch\"", expected]);
    }
}

#[test]
fn an_endpoint_that_is_no_url_is_refused_for_a_source_and_for_a_table() {
    let sandbox = Sandbox::new();
    let run = |source: Value, folder, endpoint| {
        sandbox.write("spec.json", spec(source).to_string());
        let mut command = sandbox.command(&["run", "spec.json", "--data-dir", folder]);
        let dummies = [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "GOOGLE_BEARER_TOKEN",
            "AZURE_STORAGE_ACCOUNT",
            "AZURE_STORAGE_KEY",
        ];
        let endpoints = [
            "AWS_ENDPOINT_URL",
            "GOOGLE_BASE_URL",
            "AZURE_STORAGE_ENDPOINT",
        ];
        Finished::of(
            command
                .envs(dummies.map(|it| (it, "test")))
                .envs(endpoints.map(|it| (it, endpoint))),
        )
    };
    for endpoint in [
        "127.0.0.1:1",
        "http://127.0.0.1:99999",
        "http://127.0.0.1:1/a b",
    ] {
        for kind in ["s3", "google", "azure"] {
            let source = json!({"type": kind, "objects": [{"bucket": "b", "path": "k"}]});
            run(source, "data", endpoint).exits(1, &["URL that starts with http://"]);
        }
        run(json!({"type": "stdin"}), "s3://b", endpoint)
            .exits(2, &["URL that starts with http://"]);
    }
}
