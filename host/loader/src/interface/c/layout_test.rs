//! Holds the Rust declarations to the header, through the C compiler.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::process::Command;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use hydrant_abi::{level, metric};

use super::arrow::{Array, Schema};
use super::header::{
    Field, Firehose, Format, Host, Plugin, Record, VERSION, kind, progress, record_flag, status,
};
use super::pointers::Bytes;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugin-api/c");

/// Pairs of a C expression and the value that it must have.
type Facts = Vec<(String, i64)>;

fn layout(name: &str, size: usize, offsets: &[(&str, usize)]) -> Facts {
    let offsets = offsets
        .iter()
        .map(|(member, offset)| (format!("offsetof({name}, {member})"), *offset as i64));
    offsets
        .chain([(format!("sizeof({name})"), size as i64)])
        .collect()
}

macro_rules! layout {
    ($name:literal, $rust:ty: $($member:ident)*) => {
        layout($name, size_of::<$rust>(), &[$((stringify!($member), offset_of!($rust, $member))),*])
    };
}

macro_rules! constants {
    ($prefix:literal, $module:ident: $($name:ident)*) => {
        vec![$((format!("HYDRANT_{}{}", $prefix, stringify!($name)), $module::$name as i64)),*]
    };
}

fn constants() -> Facts {
    [
        vec![("HYDRANT_VERSION".into(), VERSION.into())],
        constants!("", status: OK IDLE ENDED FULL DRAIN ABSENT STOP CONFIG RETRY FENCED UNSUPPORTED),
        constants!("KIND_", kind: ABSENT BOOLEAN NUMBER STRING ARRAY OBJECT),
        constants!("RECORD_", record_flag: POSITION TIME JSON LINES),
        constants!("", progress: BOUNDARY MID_TRANSACTION COMMIT_NOW),
        constants!("LOG_", level: ERROR WARN INFO DEBUG),
        constants!("", metric: GAUGE COUNTER),
    ]
    .concat()
}

fn layouts() -> Facts {
    [
        layout("hydrant_bytes", size_of::<Bytes<'_>>(), &Bytes::OFFSETS),
        layout!("struct ArrowSchema", FFI_ArrowSchema:),
        layout!("struct ArrowArray", FFI_ArrowArray:),
        layout!("struct ArrowSchema", Schema<'_>: format name metadata flags n_children children dictionary release
            private_data),
        layout!("struct ArrowArray", Array<'_>: length null_count offset n_buffers n_children buffers children
            dictionary release private_data),
        layout!("hydrant_field", Field<'_>: name value),
        layout!("hydrant_record", Record<'_>: size bytes flags origin position time unreadable side side_count),
        layout!("hydrant_host", Host: size fail log get_kind get_string get_int get_uint get_double get_bool get_count
            get_key get_json reads_field set_string set_int set_uint set_bytes set_json quote push metric spool_append
            spool_read columns reject read_at file_length part),
        layout!("hydrant_firehose", Firehose: size info check connect fill progress commit committed deactivate close
            feed trim reset),
        layout!("hydrant_format", Format: size info open decode split close examples),
        layout!("hydrant_plugin", Plugin: size name version firehoses formats),
    ]
    .concat()
}

#[test]
fn every_size_offset_and_constant_is_the_headers() {
    let assertion = |(expression, value): &(String, i64)| {
        format!("_Static_assert({expression} == {value}, \"{expression} is {value} in Rust\");\n")
    };
    let source = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    let assertions = String::from_iter([constants(), layouts()].concat().iter().map(assertion));
    std::fs::write(&source, format!("#include <hydrant.h>\n{assertions}")).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-std=c11", "-fsyntax-only", "-I", FOLDER]);
    let output = compiler.arg(source.path()).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn the_header_has_no_constant_that_the_host_lacks() {
    let header = std::fs::read_to_string(format!("{FOLDER}/hydrant.h")).unwrap();
    let defined = header
        .lines()
        .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let numbers = defined.filter(|(name, value)| {
        name.starts_with("HYDRANT_") && value.trim_matches(['(', ')']).parse::<i64>().is_ok()
    });
    assert_eq!(
        BTreeSet::from_iter(numbers.map(|(name, _)| name.to_owned())),
        BTreeSet::from_iter(constants().into_iter().map(|(name, _)| name))
    );
}
