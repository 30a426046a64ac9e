//! A commit that is being put together.

use hydrant_values::time::{self, Millis};
use serde_json::{Value, json};

use crate::log::actions::{Action, Add};
use crate::names;

/// What a commit does, as the table's history shows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    CreateTable,
    AddColumns,
    ClaimSource,
    Append,
    Replace,
    Compact,
    DropExpired,
    Thin,
    StartVacuum,
    Checkpoint,
    Reset,
    Delete,
    Purge,
    Rewrite,
    Migrate,
    Replay,
    Rollback,
}

/// Each with Delta's own name, where it has one, and with the one that `hydrant history` shows. Of two that share
/// Delta's name, version 0.1.0 had only the first.
const NAMES: [(Operation, &str, &str); 17] = [
    (Operation::CreateTable, "CREATE TABLE", "create"),
    (Operation::AddColumns, "ADD COLUMNS", "add-columns"),
    (Operation::ClaimSource, "CLAIM SOURCE", "claim"),
    (Operation::Append, "STREAMING UPDATE", "append"),
    (Operation::Replace, "WRITE", "replace"),
    (Operation::Compact, "OPTIMIZE", "compact"),
    (Operation::DropExpired, "DELETE", "retention"),
    (Operation::Thin, "UPDATE", "tier"),
    (Operation::StartVacuum, "VACUUM START", "vacuum"),
    (Operation::Checkpoint, "CHECKPOINT", "checkpoint"),
    (Operation::Reset, "STREAMING UPDATE", "reset"),
    (Operation::Delete, "DELETE", "delete"),
    (Operation::Purge, "PURGE", "purge"),
    (Operation::Rewrite, "UPDATE", "rewrite"),
    (Operation::Migrate, "REPLACE TABLE AS SELECT", "migrate"),
    (Operation::Replay, "WRITE", "replay"),
    (Operation::Rollback, "RESTORE", "rollback"),
];

impl Operation {
    /// What `hydrant history` calls a commit of ours that has only Delta's name.
    pub fn shown_name_of(stored: &str) -> Option<&'static str> {
        NAMES
            .iter()
            .find(|(_, name, _)| *name == stored)
            .map(|(.., shown)| *shown)
    }

    fn names(self) -> (&'static str, &'static str) {
        let found = NAMES.iter().find(|(operation, ..)| *operation == self);
        found.map_or_else(Default::default, |(_, stored, shown)| (*stored, *shown))
    }
}

#[derive(Clone)]
pub struct Commit {
    operation: Operation,
    /// What Hydrant adds to the commit's info.
    pub info: Value,
    pub actions: Vec<Action>,
    /// A log checkpoint follows it, even if none is due.
    pub wants_checkpoint: bool,
    /// When the oldest of the new files that it names was begun.
    pub(super) oldest_new_file: Option<Millis>,
}

impl Commit {
    pub fn new(operation: Operation, actions: Vec<Action>) -> Self {
        Self {
            operation,
            info: Value::Null,
            actions,
            wants_checkpoint: false,
            oldest_new_file: None,
        }
    }

    /// Adds a data file that no earlier commit names.
    pub fn add_new_file(&mut self, file: Add) {
        self.needs_new_file(&file.path);
        self.actions.push(Action::Add(file));
    }

    /// Refuses the commit if a vacuum may have taken this file for abandoned.
    pub fn needs_new_file(&mut self, name: &str) {
        if let Some(begun) = names::begun(name) {
            self.needs_files_begun_at(begun);
        }
    }

    /// The same for any file that was begun at this time or later.
    pub fn needs_files_begun_at(&mut self, time: Millis) {
        self.oldest_new_file = Some(self.oldest_new_file.map_or(time, |oldest| oldest.min(time)));
    }

    pub(super) fn into_actions(mut self) -> Vec<Action> {
        let (stored_name, shown_name) = self.operation.names();
        if Operation::shown_name_of(stored_name) != Some(shown_name) {
            self.info["operation"] = shown_name.into();
        }
        let info = json!({
            "timestamp": time::now(),
            "operation": stored_name,
            "operationParameters": {},
            // Without it, other engines take every append for a conflict with their own deletes.
            "isBlindAppend": !self.actions.iter().any(|action| matches!(action, Action::Remove(_))),
            "engineInfo": concat!("Hydrant/", env!("CARGO_PKG_VERSION")),
            "hydrant": self.info,
        });
        std::iter::once(Action::CommitInfo(info))
            .chain(self.actions)
            .collect()
    }
}
