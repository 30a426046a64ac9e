//! Creates a table, or checks that it fits a job and adds the columns that it lacks.

use std::collections::BTreeMap;

use hydrant_base::error::Result;
use hydrant_engine::ColumnRequest;
use hydrant_values::time;
use serde_json::json;

use crate::columns::TABLE_DESCRIPTION;
use crate::log::actions::{Action, Metadata, Protocol};
use crate::log::features::{self, DOMAIN_METADATA};
use crate::log::properties::{FILE_RETENTION, LOG_RETENTION};
use crate::transaction::{Commit, Operation, Transaction};
use crate::{Column, Definition, Schema, Snapshot, Table};

/// With Delta's 30 days, a commit a second would keep about a terabyte of log.
const RETENTION: &str = "interval 2 days";

/// The table that a job needs.
pub struct TableRequest<'a> {
    /// Stored when the table is created.
    pub name: &'a str,
    pub definition: Definition,
    pub columns: &'a [ColumnRequest],
}

impl TableRequest<'_> {
    /// Whether the job may write here. Changes nothing.
    pub fn check(&self, table: &Table) -> Result<()> {
        let Some(snapshot) = table.try_snapshot_with_retries()? else {
            return Ok(());
        };
        features::check_writable(&snapshot)
            .and_then(|()| self.bind(Some(&snapshot)))
            .map(drop)
            .map_err(|error| error.at(table.location()))
    }

    /// Creates the table or adds the columns that it lacks, and returns where each is stored.
    pub fn apply(&self, table: &Table) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        Transaction::begin(&table.log).run(|snapshot| {
            let schema;
            (columns, schema) = self
                .bind(snapshot)
                .map_err(|error| error.at(table.location()))?;
            Ok(schema.has_changed().then(|| match snapshot {
                None => self.creation(&schema),
                Some(snapshot) => {
                    Commit::new(Operation::AddColumns, vec![schema.to_action(snapshot)])
                }
            }))
        })?;
        Ok(columns)
    }

    /// The table's schema, for columns to be added to. Only a table that has none of its own gets these at once.
    pub fn draft_schema(&self, table: &Table) -> Result<Schema> {
        let stored = || match table.try_snapshot_with_retries()? {
            Some(snapshot) => Schema::of(&snapshot),
            None => Ok(Schema::default()),
        };
        if !stored()?.has_time() {
            self.apply(table)?;
        }
        self.check(table)?;
        stored()
    }

    /// Where each column is stored, and the table's schema with all of them.
    fn bind(&self, snapshot: Option<&Snapshot>) -> Result<(Vec<Column>, Schema)> {
        let mut schema = Schema::default();
        if let Some(snapshot) = snapshot {
            Definition::of(snapshot)?.check_matches(&self.definition)?;
            schema = Schema::of(snapshot)?;
        }
        schema.check_nullable()?;
        Ok((schema.bind_all(self.columns)?, schema))
    }

    fn creation(&self, schema: &Schema) -> Commit {
        let protocol = Protocol {
            min_reader_version: 1,
            min_writer_version: 7,
            reader_features: None,
            writer_features: Some(vec![DOMAIN_METADATA.into()]),
        };
        let mut configuration = BTreeMap::from(self.definition.to_properties());
        configuration.insert(LOG_RETENTION.into(), RETENTION.into());
        configuration.insert(FILE_RETENTION.into(), RETENTION.into());
        let rest = [
            ("id", json!(uuid::Uuid::new_v4().to_string())),
            ("name", json!(self.name)),
            ("description", json!(TABLE_DESCRIPTION)),
            ("format", json!({"provider": "parquet", "options": {}})),
            ("createdTime", json!(time::now())),
        ];
        let metadata = Metadata {
            schema_string: json!(schema).to_string(),
            partition_columns: Vec::new(),
            configuration,
            rest: rest
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
        };
        let actions = vec![Action::Protocol(protocol), Action::MetaData(metadata)];
        Commit::new(Operation::CreateTable, actions)
    }
}
