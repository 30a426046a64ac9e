//! Files are known by their content: copies, edits, files that go, and ledgers of format 1.

use std::fs;
use std::io::Write;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::{Host, Sandbox, numbered, repository, spec, task};

fn folder(filter: &str) -> Value {
    json!({"type": "local", "baseDir": "in", "filter": filter})
}

fn watch(sandbox: &Sandbox, filter: &str) -> Host {
    let mut source = folder(filter);
    source["watch"] = json!(true);
    sandbox.write("spec.json", spec(source).to_string());
    Host::start_with(sandbox, &["--metrics", "0"])
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    fs::create_dir_all(sandbox.path(to).parent().unwrap()).unwrap();
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

/// As if it had been written long ago.
fn write_at_rest(sandbox: &Sandbox, name: &str, content: impl AsRef<[u8]>) {
    sandbox.write(name, content);
    fs::File::open(sandbox.path(name))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
}

fn packed(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn bytes_count_once_wherever_they_turn_up_and_a_file_that_only_starts_alike_is_new() {
    let (sandbox, job) = (Sandbox::new(), spec(folder("*")));
    sandbox.write("in/a", numbered(0..300));
    sandbox.write("in/a (1)", numbered(0..300));
    sandbox.write("in/cut", &numbered(0..300)[..5000]);
    sandbox.write("in/deep/a.zst", packed(&numbered(0..300)));
    fs::hard_link(sandbox.path("in/a"), sandbox.path("in/link")).unwrap();
    sandbox.run(&job).exits(
        0,
        &[
            "/in/a (1): passed over, since it was read as",
            "/in/cut: passed",
            "/in/link: passed",
        ],
    );
    assert_eq!(sandbox.ids(), Vec::from_iter(0..300));

    fs::remove_dir_all(sandbox.path("in")).unwrap();
    sandbox.write("in/longer", numbered(0..310));
    sandbox.write("in/other", numbered([0, 1, 999]));
    assert_eq!(
        [0, 1].map(|_| sandbox.run(&job).json()["processed"].clone()),
        [13, 0]
    );
}

#[test]
fn a_copy_of_records_without_times_is_new_and_a_move_is_not() {
    let (sandbox, mut job) = (Sandbox::new(), spec(folder("*")));
    job["dataSchema"]["timestampSpec"]["missingValue"] = json!("2024-05-06");
    let (text, run) = ("{\"id\":1}\n{\"id\":2}\n", || {
        sandbox.run(&job).json()["processed"].clone()
    });
    sandbox.write("in/monday", text);
    assert_eq!(run(), 2);
    sandbox.write("in/tuesday", text);
    assert_eq!(run(), 2);
    rename(&sandbox, "in/monday", "in/old/first");
    fs::remove_file(sandbox.path("in/tuesday")).unwrap();
    sandbox.write("in/tuesday.zst", packed(text));
    assert_eq!(run(), 0);
}

#[test]
fn any_edit_of_what_was_read_fails_a_run_by_name_until_it_is_undone() {
    let line = |id: i64, word: &str| {
        format!(
            "{{\"time\":{},\"id\":{id},\"word\":\"{word}\"}}\n",
            1714979289000 + id
        )
    };
    let text = |ids: std::ops::Range<i64>, word| ids.map(|id| line(id, word)).collect::<String>();
    let original = text(0..1000, "old");
    let edits = [
        original.replace(&line(500, "old"), &line(500, "new")),
        text(0..1000, "new"),
        text(0..999, "old"),
        text(990..1010, "old"),
        original.replace('\n', "\r\n"),
    ];
    let (sandbox, job) = (Sandbox::new(), spec(folder("*.log")));
    sandbox.write("in/a.log", &original);
    sandbox.run(&job).succeeds();
    for (edit, is_renamed) in edits.iter().flat_map(|edit| [(edit, false), (edit, true)]) {
        let modified = fs::metadata(sandbox.path("in/a.log"))
            .unwrap()
            .modified()
            .unwrap();
        sandbox.write(if is_renamed { "in/new" } else { "in/a.log" }, edit);
        if is_renamed {
            rename(&sandbox, "in/new", "in/a.log");
        }
        fs::File::open(sandbox.path("in/a.log"))
            .unwrap()
            .set_modified(modified)
            .unwrap();
        sandbox
            .run(&job)
            .exits(1, &["a.log: the part that was already read has changed"]);
        sandbox.write("in/a.log", &original);
        assert_eq!(sandbox.run(&job).json()["processed"], 0);
    }
}

#[test]
fn a_watch_sets_an_edited_or_unreadable_file_aside_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.log", numbered(0..100));
    let mut host = watch(&sandbox, "*.log*");
    sandbox.await_ids(0..100);
    write_at_rest(&sandbox, "in/a.log", numbered(1..110));
    sandbox.write("in/b.log", b"Rar!\x1a and so on");
    host.wait_for_log("a.log is set aside");
    host.wait_for_log("b.log is set aside");
    // The copy that a rotation makes of it is an edit too.
    sandbox.write("in/a.log.1", numbered(1..110));
    host.wait_for_log("a.log.1 is set aside");
    sandbox.write("in/c.log", numbered(100..105));
    sandbox.await_ids(0..105);
    assert!(
        host.monitor("/metrics")
            .1
            .contains("hydrant_files_set_aside{table=\"t\",source=\"local\"} 3\n")
    );
    let status = sandbox.hydrant(&["status", "hydrant-data/t"]);
    assert!(
        status
            .succeeds()
            .contains("a.log: the part that was already read has changed"),
        "{}",
        status.stdout
    );
    assert!(
        status.stdout.contains("b.log: it is a rar archive"),
        "{}",
        status.stdout
    );

    sandbox.write("in/a.log", numbered((0..100).chain(105..110)));
    ["in/b.log", "in/a.log.1"]
        .iter()
        .for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    sandbox.await_ids(0..110);
    host.stop();
    assert_eq!(
        sandbox
            .hydrant(&["status", "hydrant-data/t", "--json"])
            .json()["sources"]["local"]["setAside"],
        json!({})
    );
}

#[test]
fn a_watched_file_is_read_to_its_end_after_it_is_deleted_or_moved_far_away() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.log", numbered([0]));
    sandbox.write("in/b.log", numbered([1]));
    let mut host = watch(&sandbox, "*.log");
    sandbox.await_ids(0..2);
    let mut writers = ["in/a.log", "in/b.log"].map(|name| {
        fs::File::options()
            .append(true)
            .open(sandbox.path(name))
            .unwrap()
    });
    fs::remove_file(sandbox.path("in/a.log")).unwrap();
    rename(&sandbox, "in/b.log", "archive/done");
    sandbox.write("in/a.log", numbered([2]));
    sandbox.await_ids(0..3);
    (3..)
        .zip(&mut writers)
        .for_each(|(id, writer)| writer.write_all(numbered([id]).as_bytes()).unwrap());
    sandbox.await_ids(0..5);
    writers[0].write_all(numbered([5]).as_bytes()).unwrap();
    host.stop();
    assert_eq!(sandbox.ids(), Vec::from_iter(0..6));
}

#[test]
fn a_watch_takes_the_last_line_of_a_file_that_is_complete_and_waits_for_any_other() {
    let (sandbox, mut job) = (
        Sandbox::new(),
        spec(json!({"type": "local", "baseDir": "in", "filter": "*", "watch": true})),
    );
    job["ioConfig"]["inputFormat"] = json!({"type": "csv", "findColumnsFromHeader": true});
    sandbox.write("spec.json", job.to_string());
    sandbox.write(
        "in/being written",
        "time,id,n\n2024-05-06,0,1\n2024-05-06,1",
    );
    sandbox.write(
        "in/open quote",
        "time,id,n\n2024-05-06,-1,\"1\n2024-05-06,1,1\n2024-05-06,2,1\n",
    );
    write_at_rest(&sandbox, "in/export", "time,id\n2024-05-06,3");
    write_at_rest(&sandbox, "in/packed", packed("time,id\n2024-05-06,4"));
    let mut host = Host::start(&sandbox);
    sandbox.await_ids(0..5);
    sandbox.append("in/being written", "5,1\n");
    sandbox.await_ids((0..5).chain([15]));
    host.stop();
    assert_eq!(sandbox.rejects().len(), 1);
}

#[test]
fn an_appending_job_of_any_id_does_not_repeat_what_a_replace_has_read() {
    for id in ["local", "follow"] {
        let (sandbox, mut job) = (Sandbox::new(), spec(folder("*")));
        job["ioConfig"]["id"] = json!(id);
        sandbox.write("in/a", numbered(0..3));
        sandbox.run(&task(folder("*"))).succeeds();
        sandbox.append("in/a", &numbered([3]));
        sandbox.write("in/b", numbered([4]));
        assert_eq!(sandbox.run(&job).json()["processed"], 2);

        // A replace is also how an edit gets into the table.
        sandbox.write("in/a", numbered([0, 1, 2, 7]));
        sandbox.run(&job).exits(1, &["run a replace"]);
        sandbox.write("spec.json", task(folder("*")).to_string());
        sandbox.hydrant(&["run", "spec.json", "--yes"]).succeeds();
        assert_eq!(sandbox.run(&job).json()["processed"], 0);
        assert_eq!(sandbox.ids(), [0, 1, 2, 4, 7]);
    }
}

#[test]
fn an_array_that_is_saved_again_with_more_items_gives_only_those() {
    let (sandbox, job) = (Sandbox::new(), spec(folder("*")));
    for end in [2, 5] {
        sandbox.write(
            "in/a",
            format!("[\n{}\n]\n", numbered(0..end).trim().replace('\n', ",\n")),
        );
        sandbox.run(&job).succeeds();
        assert_eq!(sandbox.ids(), Vec::from_iter(0..end));
    }
}

#[test]
fn a_ledger_of_format_1_resumes() {
    let (sandbox, job, frozen) = (
        Sandbox::new(),
        spec(folder("*.log")),
        repository().join("tests/frozen/ledger-1"),
    );
    sandbox.write("in/first.log", numbered([-1]));
    sandbox.run(&job).succeeds();
    let root = format!(
        "\"{}/in/",
        sandbox.path("").canonicalize().unwrap().display()
    );
    let checkpoint = fs::read_to_string(frozen.join("checkpoint.json"))
        .unwrap()
        .replace("\"in/", &root);
    sandbox
        .hydrant(&["reset", "hydrant-data/t", "--yes", "--to", &checkpoint])
        .succeeds();

    // The ledger has ids 0 to 199, 1000 to 1199, and three from each further thousand.
    let utf16 = |text: String| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    sandbox.write("in/grows.log", numbered(0..201));
    sandbox.write("in/rotates.log.1.zst", packed(&numbered(1000..1201)));
    sandbox.write("in/rotates.log", numbered([1201]));
    sandbox.write("in/edited.log", numbered([2000, 2002]));
    sandbox.write("in/unended.log", numbered(3000..3004));
    sandbox.write(
        "in/array.log",
        format!("[{}]\n", numbered(4000..4003).trim().replace('\n', ",")),
    );
    sandbox.write("in/empty.log", numbered([7000]));
    sandbox.write("in/utf16.log", utf16(numbered(5000..5004)));
    sandbox.write(
        "in/moved/packed.log",
        fs::read(frozen.join("packed.log")).unwrap(),
    );
    sandbox.run(&job).exits(
        1,
        &["edited.log: the part that was already read has changed"],
    );
    sandbox.write("in/edited.log", numbered(2000..2003));
    sandbox.run(&job).succeeds();
    sandbox.write("in/copy.log", numbered(0..201));
    sandbox.run(&job).succeeds();
    assert_eq!(sandbox.ids(), [-1, 200, 1200, 1201, 3003, 5003, 7000]);
}
