//! Where a job's rows are written, and within what limits.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use hydrant_base::error::Result;
use hydrant_base::sync::locked;
use hydrant_engine::{ColumnRequest, Grouping, Layout, Segment};
use hydrant_spec::{Job, WriteMode};
use hydrant_table::{
    Column, DataFile, Delivery, MergeLimits, Owner, Published, Schema, Stop, Table, write_segment,
};
use hydrant_transform::Plan;

use crate::table_requests;

pub struct Target<'a> {
    pub table: &'a Table,
    job: &'a Job,
    pub plan: &'a Plan,
    /// The plan's columns when they were last looked at, and where the table stores them.
    stored_columns: Mutex<(Vec<ColumnRequest>, Arc<[Column]>)>,
    /// A replace adds its columns here, and to the table only with its rows, so that one that fails adds none.
    draft: Mutex<Option<Schema>>,
    pub layout: Arc<Layout>,
    pub threads: usize,
    /// While some wait for their files to be synced, another encodes.
    pub writers_per_core: usize,
    pub bytes_per_buffer: usize,
    /// Of the reject files that were written since this was last taken.
    pub new_reject_bytes: AtomicU64,
}

impl<'a> Target<'a> {
    /// Creates the table, or adds the columns that the spec declares.
    pub fn new(table: &'a Table, job: &'a Job, plan: &'a Plan, threads: usize) -> Result<Self> {
        let layout = Layout::new(
            job.schema
                .metrics
                .iter()
                .map(|metric| metric.aggregate.clone())
                .collect(),
            Grouping::of_table(job.schema.granularity.rollup),
            job.schema.granularity.segment,
            threads,
        );
        // While one flush is written the workers fill the next. A replace has only one.
        let flushes_in_memory = if job.mode == WriteMode::Replace { 1 } else { 2 };
        let bytes_per_buffer = job.tuning.max_bytes_in_memory / (flushes_in_memory * threads);
        let target = Self {
            table,
            job,
            plan,
            stored_columns: Mutex::default(),
            draft: Mutex::default(),
            layout,
            threads,
            writers_per_core: 3,
            bytes_per_buffer,
            new_reject_bytes: AtomicU64::new(0),
        };
        target.bind().map(|()| target)
    }

    /// Looks at the table anew. Until a source is claimed, a migration can change the columns without fencing it.
    pub fn bind(&self) -> Result<()> {
        if self.job.mode == WriteMode::Replace {
            let draft =
                table_requests::table(self.job, &self.plan.columns()).draft_schema(self.table)?;
            *locked(&self.draft) = Some(draft);
        }
        *locked(&self.stored_columns) = Default::default();
        self.columns().map(drop)
    }

    /// Returns the name that a commit must give them.
    pub fn write_rejects(&self, lines: &[u8]) -> Result<String> {
        let (name, bytes) = self.table.rejects().write(lines)?;
        self.new_reject_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(name)
    }

    pub fn write_segment(&self, parts: Vec<Segment>) -> Result<Vec<DataFile>> {
        write_segment(
            self.table,
            &self.columns()?,
            self.job.tuning.max_rows_per_file,
            parts,
        )
    }

    pub fn limits<'s>(&self, stop: Stop<'s>) -> MergeLimits<'s> {
        MergeLimits {
            max_rows: self.job.tuning.max_rows_per_file,
            max_bytes: self.job.tuning.max_bytes_in_memory / 2,
            stop,
        }
    }

    /// Commits a flush, beside the stored rows or in their place.
    pub fn deliver(&self, owner: &mut Owner<'_>, delivery: Delivery) -> Result<Option<Published>> {
        let Some(schema) = &*locked(&self.draft) else {
            return owner.publish(delivery);
        };
        let limits = self.limits(&|| Ok(()));
        owner.replace(delivery, &table_requests::replace(self.job, schema, limits))
    }

    /// Columns that rows have brought are bound here, before any file holds them.
    pub fn columns(&self) -> Result<Arc<[Column]>> {
        let mut stored_columns = locked(&self.stored_columns);
        let requests = self.plan.columns();
        if requests != stored_columns.0 {
            let columns = match &mut *locked(&self.draft) {
                Some(draft) => draft.bind_all(&requests)?,
                None => table_requests::table(self.job, &requests).apply(self.table)?,
            };
            *stored_columns = (requests, columns.into());
        }
        Ok(stored_columns.1.clone())
    }
}
