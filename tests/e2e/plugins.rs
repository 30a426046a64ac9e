//! Finding, installing and creating plugins, and what a failing one does to its job.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, library, numbered, spec, wait_until};

/// A sandbox in which the type `broken` reads 1,000 records.
fn queue(flaw: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    sandbox.write("queue/records", numbered(0..1000));
    sandbox.write(
        "share/hydrant/plugins/queue.so",
        std::fs::read(library("broken")).unwrap(),
    );
    (
        sandbox,
        spec(json!({"type": "broken", "dir": "queue", "flaw": flaw, "password": "open-sesame"})),
    )
}

#[test]
fn a_panic_fails_the_job_by_name_and_the_next_run_completes_the_table() {
    let (sandbox, mut spec) = queue("panics");
    sandbox
        .run(&spec)
        .exits(1, &["broken: the plugin panicked: record 500 is cursed"]);
    let ids = sandbox.ids();
    assert!(ids.len() <= 500 && ids.iter().copied().eq(0..ids.len() as i64));
    spec["ioConfig"]["firehose"]["flaw"] = json!("");
    sandbox.run(&spec).succeeds();
    assert!(sandbox.ids().into_iter().eq(0..1000));
}

#[test]
fn a_dropped_connection_is_made_again_from_the_table() {
    let (sandbox, spec) = queue("drops-once");
    let run = sandbox.run(&spec);
    run.exits(0, &["the connection dropped; connecting again"]);
    assert_eq!(run.json()["processed"], 1000);
    assert!(sandbox.ids().into_iter().eq(0..1000));
}

#[test]
fn a_read_that_a_signal_interrupts_loses_nothing() {
    let (sandbox, spec) = queue("is-interrupted");
    sandbox.write("queue/records", numbered(0..42));
    assert_eq!(sandbox.run(&spec).json()["processed"], 42);
    assert!(sandbox.path("queue/interrupted").exists());
}

#[track_caller]
fn assert_absent(secret: &str, sandbox: &Sandbox, run: &Finished) {
    let status = sandbox.hydrant(&["status", "hydrant-data/t"]);
    for text in [&run.stdout, &run.stderr, status.succeeds()] {
        assert!(!text.contains(secret), "{text}");
    }
    let search = Finished::of(
        Command::new("grep")
            .args(["-rlF", secret])
            .arg(sandbox.path("hydrant-data")),
    );
    assert_eq!((search.status, search.stdout.as_str()), (Some(1), ""));
}

#[test]
fn a_secret_that_a_plugin_logs_is_masked() {
    let (sandbox, spec) = queue("leaks-a-secret");
    let run = sandbox.run(&spec);
    run.exits(0, &["logging in with Some(\"***\")"]);
    assert_absent("open-sesame", &sandbox, &run);
}

/// A queue that forgets nothing, so that only the table's position keeps its records from being read again.
fn run_with_password(sandbox: &Sandbox, password: &str, records: &str) -> Finished {
    sandbox.write("queue/records", records);
    sandbox.write("queue/acked", "0");
    let url = format!("amqp://al:{password}@mq/orders");
    sandbox.run(&spec(
        json!({"type": "broken", "dir": "queue", "flaw": "leaks-a-url", "url": url}),
    ))
}

#[test]
fn a_password_in_a_url_reaches_no_log_identity_position_or_reject_and_may_change() {
    let (sandbox, _) = queue("");
    let records = numbered(0..5) + "bad\n";
    let run = run_with_password(&sandbox, "hunter2", &records);
    run.exits(0, &["opening amqp://al:***@mq/orders"]);
    assert_absent("hunter2", &sandbox, &run);
    assert_eq!(sandbox.rejects()[0]["origin"], "amqp://al:***@mq/orders");
    // The queue's own name is a poor password, and must not make it another queue.
    run_with_password(&sandbox, "orders", &(records + &numbered(5..8))).succeeds();
    assert!(sandbox.ids().into_iter().eq(0..8));
}

#[test]
fn an_identity_that_was_stored_with_its_password_resumes() {
    for password in ["hunter2", "another"] {
        let (sandbox, _) = queue("");
        run_with_password(&sandbox, "hunter2", &numbered(0..5)).succeeds();
        for entry in std::fs::read_dir(sandbox.path("hydrant-data/t/_delta_log")).unwrap() {
            let commit = entry.unwrap().path();
            std::fs::write(
                &commit,
                std::fs::read_to_string(&commit)
                    .unwrap()
                    .replace(":***@", ":hunter2@"),
            )
            .unwrap();
        }
        for count in [8, 9] {
            run_with_password(&sandbox, password, &numbered(0..count)).succeeds();
            assert!(sandbox.ids().into_iter().eq(0..count));
        }
        assert!(
            !sandbox
                .hydrant(&["status", "hydrant-data/t", "--json"])
                .succeeds()
                .contains("hunter2")
        );
    }
}

/// Runs a command with a `cargo` that does nothing, and says whether that was called.
fn builds(sandbox: &Sandbox, arguments: &[&str]) -> (bool, Finished) {
    sandbox.write("crate/Cargo.toml", "");
    std::fs::create_dir_all(sandbox.path("bin")).unwrap();
    let _ = std::os::unix::fs::symlink("/bin/sh", sandbox.path("bin/cargo"));
    sandbox.write("crate/build", ": > ../built");
    let finished = Finished::of(sandbox.command(arguments).env("PATH", sandbox.path("bin")));
    (
        std::fs::remove_file(sandbox.path("built")).is_ok(),
        finished,
    )
}

#[test]
fn a_registry_that_only_lies_there_rebinds_no_built_in_or_installed_type() {
    let (sandbox, installed) = queue("");
    for (spec, name) in [
        (installed, "broken"),
        (
            spec(json!({"type": "inline", "data": numbered([0])})),
            "inline",
        ),
    ] {
        sandbox.write("spec.json", spec.to_string());
        for library in ["./crate", library("template_firehose").to_str().unwrap()] {
            sandbox.write(
                "registry.json",
                json!({"types": {name: {"library": library}}}).to_string(),
            );
            let (has_built, run) = builds(&sandbox, &["run", "spec.json"]);
            run.exits(
                0,
                &[
                    &format!("types.{name} is ignored"),
                    "--registry registry.json",
                ],
            );
            assert!(!has_built);
            let (has_built, asked) = builds(
                &sandbox,
                &["run", "spec.json", "--registry", "registry.json"],
            );
            assert_eq!(
                (has_built, asked.status),
                (library == "./crate", Some(2)),
                "{}",
                asked.stderr
            );
        }
    }
}

#[test]
fn only_a_command_that_needs_a_crate_builds_it_and_says_so() {
    let sandbox = Sandbox::new();
    let types = json!({"mine": {"library": "./crate"}, "stray": {"library": library("template_firehose"), "type": "template"}});
    sandbox.write("registry.json", json!({"types": types}).to_string());
    sandbox.write("spec.json", spec(json!({"type": "mine"})).to_string());
    for options in [&[][..], &["--registry", "registry.json"]] {
        let (has_built, listed) = builds(&sandbox, &[&["plugins", "list"], options].concat());
        assert!(!has_built && listed.succeeds().contains("types.mine: ./crate is a crate"));
        assert_eq!(
            listed.stdout.contains("template-firehose"),
            !options.is_empty(),
            "{}",
            listed.stdout
        );
        let (has_built, checked) = builds(&sandbox, &[&["check", "spec.json"], options].concat());
        checked.exits(0, &["the config of \"mine\" is not checked"]);
        assert!(!has_built);
    }
    let (has_built, run) = builds(&sandbox, &["run", "spec.json"]);
    assert!(
        has_built && run.stderr.contains("building the crate in /"),
        "{}",
        run.stderr
    );
}

#[test]
fn another_tools_registry_is_ignored_and_a_mistake_in_ours_is_not() {
    let (sandbox, spec) = (
        Sandbox::new(),
        spec(json!({"type": "inline", "data": numbered([0])})),
    );
    for foreign in [
        "",
        "[1]",
        "// settings",
        r#"{"types": ["a"]}"#,
        r#"{"types": {"a": {"path": "b"}}}"#,
    ] {
        sandbox.write("registry.json", foreign);
        assert!(
            !sandbox.run(&spec).stderr.contains("registry.json"),
            "{foreign}"
        );
        sandbox
            .hydrant(&["check", "spec.json", "--registry", "registry.json"])
            .exits(2, &["registry.json"]);
    }
    for ours in [
        r#"{"types": {"a": {"library": "b", "sha265": "c"}}}"#,
        r#"{"types": {"a": {"library": "b",}}}"#,
    ] {
        sandbox.write("registry.json", ours);
        sandbox.run(&spec).exits(2, &["registry.json"]);
    }
}

#[test]
fn overwriting_a_library_does_not_harm_the_host_that_runs_it() {
    let (sandbox, spec) = queue("oversleeps");
    sandbox.write("spec.json", spec.to_string());
    let mut host = Host::start(&sandbox);
    wait_until("it has read", || {
        std::fs::read_to_string(sandbox.path("queue/acked")).is_ok_and(|acked| acked != "0")
    });
    sandbox.write("share/hydrant/plugins/queue.so", "half a file");
    wait_until("it has read all", || {
        std::fs::read_to_string(sandbox.path("queue/acked")).is_ok_and(|acked| acked == "1000")
    });
    host.stop();
}

#[test]
fn each_bad_file_costs_one_line_and_rivals_are_named() {
    let (sandbox, spec) = queue("");
    let good = std::fs::read(library("broken")).unwrap();
    let bad = [
        ("empty", Vec::new(), "the file is empty"),
        (
            "text",
            b"not a library, though it is long enough to hold the header of one".repeat(9),
            "cannot be loaded",
        ),
        ("half", good[..good.len() / 50].to_vec(), "copy it again"),
        (
            "other",
            std::fs::read(library("other_layout")).unwrap(),
            "rebuild it",
        ),
        (
            "none",
            std::fs::read(library("no_layout")).unwrap(),
            "states no layout",
        ),
    ];
    bad.iter().for_each(|(name, bytes, _)| {
        sandbox.write(&format!("share/hydrant/plugins/{name}.so"), bytes)
    });
    let listed = sandbox.hydrant(&["plugins", "list"]);
    for (name, _, remedy) in bad {
        let lines: Vec<_> = listed
            .succeeds()
            .lines()
            .filter(|line| line.contains(&format!("/{name}.so")))
            .collect();
        assert!(
            lines.len() == 1 && lines[0].contains(remedy),
            "{name}: {lines:?}"
        );
    }
    sandbox.run(&spec).succeeds();
    sandbox.write("share/hydrant/plugins/rival.so", good);
    sandbox
        .run(&spec)
        .exits(2, &["queue.so and ", "rival.so both provide \"broken\""]);
}

#[test]
fn add_installs_only_what_loads_and_no_rival() {
    let sandbox = Sandbox::new();
    let add =
        |name| sandbox.hydrant(&["plugins", "add", library(name).to_str().unwrap(), "--json"]);
    add("other_layout").exits(1, &["rebuild it"]);
    assert!(!sandbox.path("share").exists());
    let installed = add("template_firehose").json();
    assert_eq!(add("template_firehose").json()["file"], installed["file"]);
    assert_eq!(
        sandbox
            .hydrant(&["plugins", "describe", "template", "--json"])
            .json()["file"],
        installed["file"]
    );
    std::fs::rename(
        installed["file"].as_str().unwrap(),
        sandbox.path("share/hydrant/plugins/mine.so"),
    )
    .unwrap();
    add("template_firehose").exits(1, &["mine.so already provides \"template\""]);
}

#[test]
fn an_absent_format_of_ours_comes_with_the_command_that_installs_it() {
    let sandbox = Sandbox::new();
    sandbox.copy_program();
    let mut job = spec(json!({"type": "inline", "data": "PAR1"}));
    job["ioConfig"]["inputFormat"] = json!({"type": "parquet"});
    sandbox.write("spec.json", job.to_string());
    let mut check = Command::new(sandbox.path("hydrant"));
    check
        .args(["check", "spec.json"])
        .current_dir(sandbox.path(""))
        .env_remove("HYDRANT_PLUGIN_DIR")
        .env("XDG_DATA_HOME", sandbox.path("share"));
    Finished::of(&mut check).exits(2, &["hydrant plugins add --git URL hydrant-parquet"]);
}

#[test]
#[ignore = "builds the SDK twice more; .ci/run runs it"]
fn a_new_crate_runs_passes_its_tests_and_installs_from_git() {
    let sandbox = Sandbox::new();
    sandbox.hydrant(&["plugins", "new", "My Feed"]).succeeds();
    let in_crate = |command: &mut Command| {
        command.current_dir(sandbox.path("My Feed")).env(
            "CARGO_TARGET_DIR",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/new-crate"),
        );
        Finished::of(
            command
                .env("HYDRANT", env!("CARGO_BIN_EXE_hydrant"))
                // `plugins add` builds for release, and optimising the SDK would take minutes.
                .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
                .env("XDG_CACHE_HOME", sandbox.path("cache")),
        )
    };
    assert_eq!(
        in_crate(&mut sandbox.command(&["run", "spec.json", "--json"])).json()["processed"],
        1000
    );
    assert!(
        in_crate(Command::new("cargo").arg("test"))
            .succeeds()
            .contains("passes_the_conformance_kit ... ok")
    );
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm start";
    in_crate(Command::new("sh").args(["-c", commit])).succeeds();
    let url = format!("file://{}", sandbox.path("My Feed").display());
    in_crate(&mut sandbox.command(&["plugins", "add", "--git", &url, "my-feed-firehose"]))
        .succeeds();
    assert_eq!(
        sandbox
            .hydrant(&["run", "My Feed/spec.json", "--json"])
            .json()["processed"],
        1000
    );
    sandbox
        .hydrant(&["plugins", "new", "My Feed"])
        .exits(2, &["not empty"]);
}

#[test]
fn a_reset_moves_or_forgets_the_position_of_any_type() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "share/hydrant/plugins/it.so",
        std::fs::read(library("template_firehose")).unwrap(),
    );
    let processed = || {
        sandbox
            .run(&spec(json!({"type": "template", "count": 10})))
            .json()["processed"]
            .clone()
    };
    assert_eq!(processed(), 10);
    for (flags, again) in [
        (&["--to", r#"{"next": 7}"#][..], 0),
        (&["--to", r#"{"next": 7}"#, "--yes"], 3),
        (&["--yes"], 10),
    ] {
        sandbox.hydrant(&[&["reset", "hydrant-data/t"], flags].concat());
        assert_eq!(processed(), again);
    }
}
