//! What a table is: its format, its granularities and whether it rolls up. A spec must agree with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::actions::{Action, Metadata, Protocol};
use super::columns::{Column, Schema};
use super::commit::Commit;
use super::features::DOMAIN_METADATA;
use super::properties::{FILE_RETENTION, LOG_RETENTION};
use super::snapshot::{FORMAT_VERSION, too_new, versioned};
use super::{Snapshot, Table};
use hydrant_base::error::{Error, Result};
use hydrant_spec::{ColumnRequest, DataSchema, Grain};
use hydrant_values::time::{self, Granularity};

const FORMAT_PROPERTY: &str = "hydrant.formatVersion";
const DEFINITION_PROPERTY: &str = "hydrant.definition";
/// With Delta's 30 days, a commit a second would keep about a terabyte of log.
const RETENTION: &str = "interval 2 days";

#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    version: u32,
    pub query_granularity: Granularity,
    pub segment_granularity: Granularity,
    pub rollup: bool,
}

impl Definition {
    fn of(grain: &Grain) -> Self {
        Self {
            version: FORMAT_VERSION,
            query_granularity: grain.query,
            segment_granularity: grain.segment,
            rollup: grain.rollup,
        }
    }

    fn check(&self, grain: &Grain) -> Result<()> {
        let (stored, wanted) = (json!(self), json!(Self::of(grain)));
        match ["queryGranularity", "segmentGranularity", "rollup"]
            .into_iter()
            .find(|key| stored[key] != wanted[key])
        {
            None => Ok(()),
            Some(key) => Err(Error::usage(format!(
                "granularitySpec.{key} is {} in the spec and {} in the table; match it, or use another dataSource",
                wanted[key], stored[key]
            ))),
        }
    }
}

impl Snapshot {
    /// Fails unless Hydrant can read the table's rows.
    pub fn definition(&self) -> Result<Definition> {
        let definition = self.stored_definition()?;
        if !Schema::of(self)?.has_time() {
            return Err(Error::failed(
                "another program rewrote the table's schema, and dropped what says how its columns merge; \
                 run the table's jobs again, whose specs bring that back",
            ));
        }
        Ok(definition)
    }

    /// The same, whatever has become of the columns.
    pub(crate) fn stored_definition(&self) -> Result<Definition> {
        let property = |name| self.metadata.configuration.get(name);
        match property(FORMAT_PROPERTY).zip(property(DEFINITION_PROPERTY)) {
            None => Err(Error::usage(
                "this Delta table was not made by Hydrant; use another dataSource or data directory",
            )),
            Some((format, _))
                if !format
                    .parse()
                    .is_ok_and(|format: u32| format <= FORMAT_VERSION) =>
            {
                Err(too_new(format))
            }
            Some((_, json)) => {
                self.check_readable()?;
                versioned(json.as_bytes()).map_err(|error| error.at(DEFINITION_PROPERTY))
            }
        }
    }
}

impl Table {
    /// Whether a spec may write here. Changes nothing.
    pub fn check(&self, spec: &DataSchema, wanted: &[ColumnRequest]) -> Result<()> {
        let check = |snapshot: &Snapshot| {
            snapshot
                .check_writable()
                .and_then(|()| fit(Some(snapshot), spec, wanted))
        };
        self.awaited_snapshot()?
            .as_deref()
            .map(check)
            .transpose()
            .map(drop)
            .map_err(|error| error.at(self.location()))
    }

    /// The table's schema, for columns to be added to. Only a table that has none of its own gets these at once.
    pub fn draft_schema(&self, spec: &DataSchema, wanted: &[ColumnRequest]) -> Result<Schema> {
        let stored = || {
            self.awaited_snapshot()?
                .map_or_else(|| Ok(Schema::default()), |snapshot| Schema::of(&snapshot))
        };
        if !stored()?.has_time() {
            self.define(spec, wanted)?;
        }
        self.check(spec, wanted)?;
        stored()
    }

    /// Creates the table or adds the columns that it lacks, and returns where each is stored.
    pub fn define(&self, spec: &DataSchema, wanted: &[ColumnRequest]) -> Result<Vec<Column>> {
        let mut bound = Vec::new();
        self.commit(|snapshot| {
            let (columns, schema) =
                fit(snapshot, spec, wanted).map_err(|error| error.at(self.location()))?;
            bound = columns;
            Ok(schema.map(|schema| match snapshot {
                None => creation(spec, json!(schema).to_string()),
                Some(snapshot) => Commit {
                    operation: "ADD COLUMNS",
                    actions: vec![schema.to_action(snapshot)],
                    ..Commit::default()
                },
            }))
        })?;
        Ok(bound)
    }
}

/// The spec's columns, and the table's new schema if it lacks any of them.
fn fit(
    snapshot: Option<&Snapshot>,
    spec: &DataSchema,
    wanted: &[ColumnRequest],
) -> Result<(Vec<Column>, Option<Schema>)> {
    snapshot
        .map(|snapshot| snapshot.stored_definition()?.check(&spec.grain))
        .transpose()?;
    let mut schema = snapshot.map(Schema::of).transpose()?.unwrap_or_default();
    schema.check_nullable()?;
    let columns = schema.bind_all(wanted)?;
    Ok((columns, schema.has_changed().then_some(schema)))
}

fn creation(spec: &DataSchema, schema_string: String) -> Commit {
    let configuration = BTreeMap::from([
        (FORMAT_PROPERTY.into(), FORMAT_VERSION.to_string()),
        (
            DEFINITION_PROPERTY.into(),
            json!(Definition::of(&spec.grain)).to_string(),
        ),
        (LOG_RETENTION.into(), RETENTION.into()),
        (FILE_RETENTION.into(), RETENTION.into()),
    ]);
    let rest = [
        ("id".into(), uuid::Uuid::new_v4().to_string().into()),
        ("name".into(), spec.data_source.clone().into()),
        (
            "format".into(),
            json!({"provider": "parquet", "options": {}}),
        ),
        ("createdTime".into(), time::now().into()),
    ];
    let protocol = Protocol {
        min_reader_version: 1,
        min_writer_version: 7,
        reader_features: None,
        writer_features: Some(vec![DOMAIN_METADATA.into()]),
    };
    let metadata = Metadata {
        schema_string,
        partition_columns: Vec::new(),
        configuration,
        rest: rest.into_iter().collect(),
    };
    Commit {
        operation: "CREATE TABLE",
        actions: vec![Action::Protocol(protocol), Action::MetaData(metadata)],
        ..Commit::default()
    }
}
