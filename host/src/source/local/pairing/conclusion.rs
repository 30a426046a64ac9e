//! Enters the outcome of a pairing in the ledger.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use hydrant_base::error::Result;
use hydrant_base::text::shown;

use super::Pairing;
use crate::source::local::entry::{Absence, Entry};
use crate::source::local::listing::deleted_key;
use crate::source::local::names;
use crate::source::local::successor::{self, Predecessor};

impl Pairing<'_> {
    /// Writes the claims and the absences into the ledger, and takes in the files that no entry has.
    pub(super) fn write_to_ledger(mut self) -> Result<HashMap<PathBuf, Entry>> {
        let mut predecessors = HashMap::new();
        let known: HashSet<_> = self.suspects.keys().cloned().collect();
        for (key, entry) in std::mem::take(&mut self.suspects) {
            if !self.undecided.contains(&key) && self.found.get(&key) != Some(&key) {
                predecessors.extend(self.mark_absent(&key, entry).map(|it| (key, it)));
            }
        }
        for (path, entry) in &self.claims {
            self.state.successors.remove(path);
            self.changed.remove(path);
            self.state.record(path, entry.clone());
        }
        for old in self.claims.keys().filter_map(|path| predecessors.get(path)) {
            self.state.ledger.retire(&old.key, old.entry.clone());
        }
        let by_id: HashMap<_, _> = predecessors
            .values()
            .map(|it| (it.entry.stamp.id(), it))
            .collect();
        let mut new = HashMap::new();
        for (path, present) in self
            .changed
            .iter()
            .filter(|(path, _)| !self.undecided.contains(*path))
        {
            let (entry, file) = (self.new_entry(present), &present.file);
            if let Some(old) = predecessors
                .get(path)
                .or_else(|| by_id.get(&file.stamp.id()).copied())
            {
                successor::accept_or_set_aside(self.listing, self.state, file, entry, old)?;
            } else if self.listing.settings.is_watching || known.contains(path) {
                // So that it is looked for, if it goes before it is read.
                self.state.record(path, entry);
            } else {
                new.insert(path.clone(), entry);
            }
        }
        Ok(new)
    }

    /// For an entry whose text is not at its path. `None` if no file there need be judged against it.
    fn mark_absent(&mut self, key: &Path, mut entry: Entry) -> Option<Predecessor> {
        let to = self.found.get(key);
        let deleted = deleted_key(entry.name(key), &entry.stamp);
        let is_displaced = self.changed.contains_key(key) || self.claims.contains_key(key);
        let (is_new, is_empty) = (entry.absence.is_none(), entry.is_empty());
        let mut absence = entry.absence.unwrap_or(Absence {
            since: self.listing.time,
            ..Absence::default()
        });
        absence.is_found |=
            to.is_some_and(|to| !names::is_backup(to)) || self.known_copies.contains(key);
        absence.is_retired |= key == deleted;
        absence.is_settled |= self.is_search_over(absence);
        let has_copy = to.is_some() || absence.is_found || self.claims.contains_key(&deleted);

        let had_more = !entry.is_finished
            && entry.set_aside.is_none()
            && entry.read.position.offset < entry.stamp.size;
        if is_new
            && had_more
            && !has_copy
            && !is_displaced
            && !entry.was_moved
            && self.listing.wants(key, &entry)
        {
            tracing::warn!("{}: it has gone before it was read to its end", shown(key));
        }
        // The entry of a log's own name stays, even if nothing was read under it and however long the name is missing.
        // It alone leads to the files that have that name later, and are rotated before a listing meets them.
        let is_listed = |path: &Path| self.changed.get(path).is_some_and(|it| it.is_listed);
        let has_left =
            to.is_some_and(|to| is_listed(to) || entry.was_moved) && !is_displaced && !key.exists();
        let is_useless = is_empty && (is_displaced || entry.was_moved || absence.is_retired);
        self.state.next_checks.remove(key);
        if !is_displaced {
            entry.set_aside = None;
            self.state.successors.remove(key);
        }
        if has_left || is_useless {
            self.state.wants_commit |= self
                .state
                .ledger
                .remove(key)
                .is_some_and(|it| it.set_aside.is_some());
            return None;
        }
        entry.absence = Some(absence);
        self.state.record(key, entry.clone());
        (!is_empty).then(|| Predecessor {
            key: key.into(),
            entry,
            is_new,
            has_copy,
        })
    }
}
