//! A commit that is being put together.

use hydrant_values::time::{self, Millis};
use serde_json::{Value, json};

use crate::log::actions::{Action, Add};
use crate::names;

/// What a commit does, as the table's history shows it.
#[derive(Clone, Copy)]
pub enum Operation {
    CreateTable,
    AddColumns,
    ClaimSource,
    Append,
    Replace,
    Compact,
    Delete,
    StartVacuum,
    Checkpoint,
}

impl Operation {
    /// Delta's own name, where it has one.
    fn stored_name(self) -> &'static str {
        match self {
            Self::CreateTable => "CREATE TABLE",
            Self::AddColumns => "ADD COLUMNS",
            Self::ClaimSource => "CLAIM SOURCE",
            Self::Append => "STREAMING UPDATE",
            Self::Replace => "WRITE",
            Self::Compact => "OPTIMIZE",
            Self::Delete => "DELETE",
            Self::StartVacuum => "VACUUM START",
            Self::Checkpoint => "CHECKPOINT",
        }
    }
}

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

    pub(super) fn into_actions(self) -> Vec<Action> {
        let info = json!({
            "timestamp": time::now(),
            "operation": self.operation.stored_name(),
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
