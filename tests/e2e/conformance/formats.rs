//! The checks for formats.

use serde_json::json;

use super::{
    catches, ends_in, for_each_at_once, kit, kit_with_seed, names, passes_all_but_skips, seeds,
};
use crate::support::{Sandbox, library};

/// A flaw, the check that catches it, and what that check says.
const LINE_FLAWS: &[(&str, &str, &str)] = &[
    ("hangs", "damaged", "did not return within 3 s"),
    ("rejects-herons", "examples", "message 1 gave a reject"),
    ("remembers-the-last-id", "batches", "alone: it gave"),
    ("panics", "truncated", "the plugin panicked: no animal"),
    ("aborts", "damaged", "SIGABRT"),
    ("retries", "damaged", "try again for ever"),
    ("stops", "truncated", "would stop the job"),
    ("drops", "damaged", "neither a record nor a reject"),
    (
        "is-upset-by-a-reject",
        "damaged",
        "a good message beside it",
    ),
    ("needs-all-fields", "projection", r#"asked for ["id"]"#),
    ("needs-a-field", "projection", "0 records in place of 3"),
    ("shares-a-static", "threads", "on 4 threads"),
    ("greets", "stdout", "hello"),
];

const BLOCK_FLAWS: &[(&str, &str, &str)] = &[
    ("panics", "truncated", "the plugin panicked"),
    ("retries", "damaged", "try again for ever"),
    ("miscounts", "parts", "says 3 records, and gave 2"),
    ("forgets-the-header", "resume", "from byte"),
];

/// Firehoses have these too, and their tests plant the bugs.
const OF_ANY_TYPE: [&str; 5] = [
    "manifest",
    "exports",
    "described",
    "secrets-marked",
    "config",
];

#[test]
fn sound_formats_pass_with_any_seed() {
    for_each_at_once(seeds(), |seed| {
        let run = |type_name| kit_with_seed("animals", seed, &["--type", type_name]);
        passes_all_but_skips(&run("animal-lines"), &["secrets-marked", "parts", "resume"]);
        passes_all_but_skips(&run("animal-blocks"), &["secrets-marked"]);
    });
}

#[test]
fn every_check_fails_some_broken_format() {
    let sandbox = Sandbox::new();
    sandbox.write("animal-lines", "7,heron\r\n\n-12,émeu\n300,\n");
    sandbox.write(
        "animal-blocks",
        b"ZOO\x05\x0c1,ant\n2,bee\n\x063,cat\n\x064,dog\n",
    );
    let lines = LINE_FLAWS.iter().map(|flaw| ("animal-lines", flaw));
    let runs = lines.chain(BLOCK_FLAWS.iter().map(|flaw| ("animal-blocks", flaw)));
    for_each_at_once(runs, |(type_name, &flaw)| {
        let input = sandbox.path(type_name);
        let arguments = ["--type", type_name, "--input", input.to_str().unwrap()];
        catches("animals", &arguments, json!({}), flaw);
    });

    let planted = [LINE_FLAWS, BLOCK_FLAWS].concat();
    let tested = planted
        .iter()
        .map(|(_, check, _)| *check)
        .chain(OF_ANY_TYPE);
    assert_eq!(
        names(&kit("animals", &["--type", "animal-lines"])),
        tested.collect()
    );
}

#[test]
fn without_input_no_check_that_decodes_passes() {
    let checks = kit("animals", &["--type", "animal-blocks", "--config", "{}"]);
    ends_in("skip", &checks, "examples", "pass --input");
    let tested = checks.iter().filter(|check| check["verdict"] != "skip");
    assert!(names(tested).is_subset(&OF_ANY_TYPE.into()));
}

#[test]
fn options_that_do_not_fit_the_type_are_refused() {
    let refuses = |name, arguments: &[&str], text| {
        let start = ["plugins", "test", library(name).to_str().unwrap()];
        Sandbox::new()
            .hydrant(&[&start, arguments].concat())
            .exits(2, &[text]);
    };
    let lines = |more: [&'static str; 2]| [["--type", "animal-lines"], more].concat();
    refuses(
        "animals",
        &lines(["--only", "kills"]),
        "a format has no check \"kills\"",
    );
    refuses("animals", &lines(["--feed", "cat"]), "are for a source");
    refuses(
        "animals",
        &lines(["--input", "absent.txt"]),
        "--input absent.txt",
    );
    refuses("paged", &["--input", "/dev/null"], "is for a format");
}
