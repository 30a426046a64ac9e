//! Which Delta features stop Hydrant from reading or writing a table.
//!
//! A feature stays listed in the protocol once another engine has used it. Most bind only while they are active.

use hydrant_base::error::{Error, Result};
use hydrant_base::text::excerpt;

use super::Snapshot;
use super::actions::Action;
use crate::{Definition, Schema};

pub const DOMAIN_METADATA: &str = "domainMetadata";
pub const DROP_FEATURE_ADVICE: &str =
    "drop it with the engine that added it (ALTER TABLE ... DROP FEATURE)";

/// Those that Hydrant follows, or that ask nothing of what it does. Column mapping is checked by its mode.
const READER_FEATURES: [&str; 11] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

pub fn check_readable(snapshot: &Snapshot) -> Result<()> {
    let protocol = &snapshot.protocol;
    if protocol.min_reader_version > 3 {
        return Err(unsupported(
            "a newer Delta protocol",
            "read",
            "upgrade Hydrant",
        ));
    }
    if let Some(feature) = protocol
        .reader_features
        .iter()
        .flatten()
        .find(|it| !READER_FEATURES.contains(&it.as_str()))
    {
        return Err(unsupported(
            &format!("the Delta feature \"{}\"", excerpt(feature)),
            "read",
            DROP_FEATURE_ADVICE,
        ));
    }
    if snapshot
        .properties()
        .get("delta.columnMapping.mode")
        .is_some_and(|mode| !mode.eq_ignore_ascii_case("none"))
    {
        return Err(unsupported(
            "column mapping",
            "read",
            "set its property delta.columnMapping.mode to none",
        ));
    }
    if !snapshot.metadata.partition_columns.is_empty() {
        return Err(unsupported(
            "partition columns",
            "read",
            "overwrite it with the same rows and no partitions",
        ));
    }
    Ok(())
}

pub fn check_writable(snapshot: &Snapshot) -> Result<()> {
    Definition::of(snapshot)?;
    let features = snapshot
        .protocol
        .writer_features
        .as_deref()
        .unwrap_or_default();
    if snapshot.protocol.min_writer_version != 7
        || !features.iter().any(|feature| feature == DOMAIN_METADATA)
    {
        let remedy =
            format!("give it writer version 7 and the feature \"{DOMAIN_METADATA}\" again");
        return Err(unsupported("another Delta protocol", "write", &remedy));
    }
    for feature in features {
        if let Some(remedy) = remedy_for(snapshot, feature)? {
            return Err(unsupported(
                &format!("the Delta feature \"{}\"", excerpt(feature)),
                "write",
                &remedy,
            ));
        }
    }
    Ok(())
}

/// An append-only table takes new rows and compaction, but no replace and no retention.
pub fn check_allows(snapshot: &Snapshot, actions: &[Action]) -> Result<()> {
    let removes_rows =
        |action: &Action| matches!(action, Action::Remove(remove) if remove.data_change);
    if snapshot.properties().is_on("delta.appendOnly") && actions.iter().any(removes_rows) {
        return Err(Error::failed(
            "the table is append-only, so no row was removed; set its property delta.appendOnly to false",
        ));
    }
    Ok(())
}

/// `None` if the feature does not stand in the way of writing.
fn remedy_for(snapshot: &Snapshot, feature: &str) -> Result<Option<String>> {
    let turn_off = |property| {
        snapshot
            .properties()
            .is_on(property)
            .then(|| format!("set its property {property} to false"))
    };
    let unmark = |prefix| {
        let column = Schema::of(snapshot)?.column_marked(prefix).map(excerpt);
        Ok(column.map(|column| format!("drop it from the column \"{column}\"")))
    };
    Ok(match feature {
        // Readers of the change feed take a commit without change files by its adds and removes.
        DOMAIN_METADATA | "appendOnly" | "changeDataFeed" | "checkpointProtection" => None,
        "checkConstraints" => {
            let name = snapshot
                .metadata
                .configuration
                .keys()
                .find_map(|key| key.strip_prefix("delta.constraints."));
            name.map(|name| format!("drop the constraint \"{}\"", excerpt(name)))
        }
        "invariants" => unmark("delta.invariants")?,
        "generatedColumns" => unmark("delta.generationExpression")?,
        "identityColumns" => unmark("delta.identity.")?,
        "allowColumnDefaults" => unmark("CURRENT_DEFAULT")?,
        "inCommitTimestamp" => turn_off("delta.enableInCommitTimestamps"),
        "icebergCompatV1" => turn_off("delta.enableIcebergCompatV1"),
        "icebergCompatV2" => turn_off("delta.enableIcebergCompatV2"),
        "rowTracking" if snapshot.properties().is_on("delta.rowTrackingSuspended") => None,
        _ if READER_FEATURES.contains(&feature) => None,
        _ => Some(DROP_FEATURE_ADVICE.into()),
    })
}

fn unsupported(what: &str, verb: &str, remedy: &str) -> Error {
    Error::failed(format!(
        "another program gave the table {what}, which Hydrant cannot {verb}; {remedy}"
    ))
}
