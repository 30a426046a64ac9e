//! The checks that keep a commit safe, by name.

/// What a commit rests on. The simulation waives each in turn, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition {
    /// No vacuum may have deleted its new files.
    NotVacuumed,
    /// No other host has claimed the source.
    Ownership,
    /// An earlier try, whose result was unclear, is not in the log.
    NotLanded,
    /// No sibling holds one of its keys, or has read one since it connected.
    ExclusiveKeys,
    /// A replace removes the files that are live now, not those of when it began.
    FreshRemoves,
    /// Nobody added rows to what a replace removes while it ran.
    NoNewRows,
    /// The files that were merged are still in the table.
    InputsLive,
    /// So are those that a repair has written again.
    RepairedFilesLive,
    /// No other repair has changed the rejects since they were read.
    RejectsUnchanged,
}

#[cfg(feature = "simulation")]
thread_local! {
    pub static WAIVED: std::cell::Cell<Option<Precondition>> = const { std::cell::Cell::new(None) };
}

impl Precondition {
    pub(crate) fn applies(self) -> bool {
        #[cfg(feature = "simulation")]
        if WAIVED.get() == Some(self) {
            return false;
        }
        true
    }
}
