use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;

fn spec() -> Value {
    json!({"type": "index_parallel", "spec": {
        "dataSchema": {
            "dataSource": "t",
            "timestampSpec": {"column": "ts"},
            "dimensionsSpec": {"dimensions": ["a", {"type": "long", "name": "b"}]},
            "metricsSpec": [{"type": "count", "name": "n"}, {"type": "doubleMax", "name": "m", "fieldName": "v"}],
            "granularitySpec": {"queryGranularity": "MINUTE", "rollup": "false"}},
        "ioConfig": {"inputSource": {"type": "inline", "data": ""}, "inputFormat": {"type": "json"}},
        "tuningConfig": {"maxBytesInMemory": "1000", "intermediatePersistPeriod": "PT1S"}}})
}

fn with(pointer: &str, value: Value) -> Result<Job> {
    let mut spec = spec();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    spec["spec"].pointer_mut(parent).unwrap()[key] = value;
    Ok(parse(&spec.to_string(), "job.json", &NoPlugins)?.remove(0))
}

#[test]
fn a_batch_task_replaces_unless_it_appends() {
    let job = parse(&spec().to_string(), "job.json", &NoPlugins)
        .unwrap()
        .remove(0);
    assert_eq!(
        (
            job.mode,
            job.source.id.as_str(),
            job.schema.granularity.rollup
        ),
        (WriteMode::Replace, "inline", false)
    );
    assert_eq!(
        (
            job.tuning.commit_period.as_secs(),
            job.tuning.max_bytes_in_memory
        ),
        (1, 1000)
    );
    assert_eq!(
        with("/ioConfig/appendToExisting", json!(true))
            .unwrap()
            .mode,
        WriteMode::Append
    );
}

#[test]
fn a_mistake_or_a_missing_feature_is_named_with_its_path() {
    for (pointer, value, expected) in [
        (
            "/dataSchema/dataSource",
            json!("../t"),
            "spec.dataSchema.dataSource: expected a folder's name",
        ),
        (
            "/dataSchema/metricsSpec/1/type",
            json!("tDigestSketch"),
            "metricsSpec[1].type: Hydrant does not support the aggregator \"tDigestSketch\"",
        ),
        (
            "/dataSchema/metricsSpec/1/fieldName",
            json!(null),
            "metricsSpec[1].fieldName: this key is required",
        ),
        (
            "/dataSchema/metricsSpec/0/name",
            json!("a"),
            "metricsSpec[0].name: another column is already named \"a\"",
        ),
        (
            "/dataSchema/granularitySpec/queryGranularity",
            json!("minutes"),
            "did you mean \"minute\"?",
        ),
        (
            "/dataSchema/transformSpec",
            json!({"filter": {"type": "spatial"}}),
            "transformSpec.filter.type: Hydrant does not support the filter \"spatial\"",
        ),
        (
            "/ioConfig/id",
            json!("A/b"),
            "spec.ioConfig.id: expected up to 64",
        ),
        (
            "/tuningConfig/commitPeriod",
            json!("10s"),
            "commitPeriod: expected an ISO period",
        ),
    ] {
        let error = with(pointer, value).unwrap_err();
        assert_eq!(error.exit_status(), 2);
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn any_value_in_any_place_gives_a_job_or_a_message() {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        value
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), found));
        value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(i, inner)| pointers(inner, format!("{at}/{i}"), found));
        found.push(at);
    }
    let mut paths = Vec::new();
    pointers(&spec(), String::new(), &mut paths);
    for path in paths {
        for value in [
            json!(null),
            json!(-7),
            json!(""),
            json!("é\u{0}"),
            json!([]),
            json!([[1]]),
            json!({}),
            json!({"type": 1}),
        ] {
            let mut spec = spec();
            *spec.pointer_mut(&path).unwrap() = value;
            if let Err(error) = parse(&spec.to_string(), "job.json", &NoPlugins) {
                assert!(
                    error.to_string().starts_with("job.json: "),
                    "{path}: {error}"
                );
            }
        }
    }
}

#[test]
fn references_are_replaced_once_and_a_missing_one_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "${env:PATH}\r\n").unwrap();
    let run = |config: Value| {
        let findings = Findings::new("job.json");
        let replaced = hydrant_config::substitute(&Node::new(&config, "firehose", &findings));
        findings.conclude(replaced)
    };
    let config = json!({"list": [format!("<${{file:{}}}>", file.path().display()), "${env:CARGO_PKG_NAME} ${x} ${"]});
    assert_eq!(
        run(config).unwrap(),
        json!({"list": ["<${env:PATH}>", "hydrant-spec ${x} ${"]})
    );
    let error = run(json!({"token": "${env:HYDRANT_UNSET}"}))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("firehose.token: the environment variable HYDRANT_UNSET"),
        "{error}"
    );
}

#[test]
fn the_editors_schema_lists_what_is_supported() {
    let schema: Value =
        serde_json::from_str(include_str!("../../../docs/spec.schema.json")).unwrap();
    let plugins: Value = serde_json::from_str(include_str!("../../../registry.json")).unwrap();
    for (definition, pointer, value) in [
        (
            "metric/properties/type/enum",
            "/dataSchema/metricsSpec/1/type",
            json!("?"),
        ),
        (
            "filter/properties/type/enum",
            "/dataSchema/transformSpec",
            json!({"filter": {"type": "?"}}),
        ),
        (
            "inputFormat/properties/type/examples",
            "/ioConfig/inputFormat/type",
            json!("?"),
        ),
        (
            "granularity/anyOf/0/examples",
            "/dataSchema/granularitySpec/queryGranularity",
            json!("?"),
        ),
    ] {
        let mut names: BTreeSet<String> = serde_json::from_value(
            schema["definitions"]
                .pointer(&format!("/{definition}"))
                .unwrap()
                .clone(),
        )
        .unwrap();
        names.retain(|name| name == "kafka" || plugins["types"].get(name).is_none());
        let refusal = with(pointer, value).unwrap_err().to_string();
        let (_, listed) = refusal.split_once("(it has ").unwrap();
        let supported: BTreeSet<_> = listed
            .split([',', ')'])
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect();
        assert_eq!(names, supported, "docs/spec.schema.json, at {definition}");
    }
}
