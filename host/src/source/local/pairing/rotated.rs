//! Follows the files that a rotation has put out of the source's sight.

use std::path::Path;

use hydrant_base::text::shown;

use super::Pairing;
use crate::source::local::entry::Entry;
use crate::source::local::listing::{FoundFile, deleted_key, may_release};
use crate::source::local::names;
use crate::source::local::search::{self, Neighbours};
use crate::source::local::text::ListedFile;

impl Pairing<'_> {
    /// Follows the files that had an entry's path after it, and were rotated away unseen.
    pub(super) fn adopt_later_files(&mut self, key: &Path, neighbours: &Neighbours) {
        let entry = &self.suspects[key];
        let (to, name) = (self.found.get(key), entry.name(key).to_owned());
        let (live, example) = match (entry.was_moved, entry.may_be_only_a_banner()) {
            _ if self.undecided.contains(key) => return,
            // Nothing but a name leads to the packed copy of a rotated file of which next to nothing was read.
            (true, true) if to.is_none_or(|to| to != key) => (name.as_path(), None),
            (true, _) => return,
            (false, _) => (
                key,
                to.filter(|to| *to != key && self.changed.contains_key(key)),
            ),
        };
        // Packing keeps the time, to the second at least, of a file that was listed and hardly read.
        let is_unread =
            !entry.has_records() || (entry.may_be_only_a_banner() && !entry.is_finished);
        let mut since = entry.earliest_copy_time();
        if is_unread && entry.stamp.size > 0 {
            since = since.min(entry.stamp.modified_millis() / 1000 * 1000);
        }
        let numbered = neighbours.numbered_after(live);
        let is_like = |path: &Path| {
            example.is_some_and(|example| names::is_rotated_like(path, live, example))
        };
        let alike = neighbours
            .related_to(live)
            .iter()
            .filter(|path| is_like(path));
        let mut later: Vec<_> = numbered
            .chain(alike)
            .filter_map(|path| search::stat(path))
            .collect();
        // A rotation that packs an empty log leaves no text to find, and no file worth following.
        if !later.is_empty() && entry.is_empty() {
            self.known_copies.insert(key.into());
        }
        later.retain(|file| file.stamp.modified_millis() >= since);
        later.sort_by_key(|file| file.stamp.modified);
        for file in later {
            if self.is_free(&file.path) {
                tracing::info!(
                    "{}: following it, as a rotated file of {}",
                    shown(&file.path),
                    shown(&name)
                );
                let present = FoundFile {
                    file,
                    listed_as: Some(name.clone()),
                    is_listed: false,
                };
                let entry = Entry {
                    was_moved: true,
                    is_adopted: true,
                    ..self.new_entry(&present)
                };
                self.claims.insert(present.file.path.clone(), entry);
                self.adopted.push(present);
            }
        }
    }

    /// Goes on in a file that has no name any more. Its entry still counts as not found, for whatever takes its path.
    pub(super) fn follow_deleted(&mut self, key: &Path) {
        let (entry, id) = (&self.suspects[key], self.suspects[key].stamp.id());
        let Some((stamp, None)) = self.state.handles.locate(id) else {
            return;
        };
        let file = ListedFile {
            path: deleted_key(entry.name(key), &stamp),
            stamp,
            handle: self.state.handles.get(id),
        };
        // An entry without records is given any file at its path.
        let is_lost = !self.is_done(key)
            || (!entry.has_records() && self.found.get(key).is_some_and(|to| to == key));
        let is_wanted =
            entry.absence.is_none() && entry.set_aside.is_none() && !may_release(entry, &stamp);
        if is_lost && is_wanted && file.path != key {
            let found = self.found.remove(key);
            self.try_file(key, file);
            self.found.remove(key);
            self.found.extend(found.map(|to| (key.into(), to)));
        }
    }
}
