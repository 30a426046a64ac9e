//! Pairs the files that have changed with the entries whose files have changed.
//!
//! An entry is looked for under its inode, then under its path, and then by its content among the files nearby. It is
//! only ever given a file that has its text. One that is not at its path any more is absent, and a file that has taken
//! that path is judged as its [successor](super::successor).

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::entry::{Absence, Entry, Progress};
use super::recognise::{Match, Recogniser};
use super::search::{self, Neighbours};
use super::stamp::RESTING_TIME;
use super::state::SourceState;
use super::successor::{self, Predecessor};
use super::survey::{Listing, Present, deleted_key};
use super::text::{Depth, ListedFile, is_stale};
use super::{format1, names};
use crate::error::Result;
use crate::text::shown;
use crate::time::Millis;

/// Comparing growing files whole takes about one part in this many of the time.
const CHECK_SHARE: u128 = 20;

pub struct Pairing<'a> {
    listing: &'a Listing<'a>,
    state: &'a mut SourceState,
    /// The entries that do not simply match the files at their paths.
    open: BTreeMap<PathBuf, Entry>,
    /// The files that do not simply match the entries at their paths, with those that nothing has been read of.
    changed: BTreeMap<PathBuf, Present>,
    /// The new entry of each file that has been paired.
    claims: BTreeMap<PathBuf, Entry>,
    /// Where the text of an open entry is now.
    found: HashMap<PathBuf, PathBuf>,
    /// The open entries whose text another entry has too.
    known_copies: HashSet<PathBuf>,
    /// Paths that changed even as they were looked at. They are left to the next listing.
    undecided: HashSet<PathBuf>,
    /// Unlisted files that are followed from now on.
    adopted: Vec<Present>,
}

impl<'a> Pairing<'a> {
    /// Updates the ledger, and puts newly followed files at the start of `present`. Returns the entries of new files
    /// that need not be stored before they are read.
    pub fn run(
        listing: &'a Listing<'a>,
        present: &mut Vec<Present>,
        state: &'a mut SourceState,
    ) -> Result<HashMap<PathBuf, Entry>> {
        let mut pairing = Self::new(listing, present, state);
        let in_place: Vec<_> = pairing
            .open
            .iter()
            .filter(|(key, entry)| pairing.is_in_place(key, entry))
            .map(|(key, _)| key.clone())
            .collect();
        in_place.iter().for_each(|key| pairing.try_path(key));
        let sought = pairing.sought();
        let folders = sought.iter().flat_map(|key| [key.as_path(), pairing.open[key].name(key)]);
        let neighbours = Neighbours::of(folders, &present.iter().map(|it| it.file.path.as_path()).collect());
        pairing.pair_by_inode(&neighbours, true);
        pairing.pair_by_path(true, &in_place);
        pairing.pair_by_content(&sought, &neighbours);
        pairing.pair_by_inode(&neighbours, false);
        pairing.pair_by_path(false, &[]);
        for key in &sought {
            pairing.adopt_later_files(key, &neighbours);
            pairing.hold_deleted(key);
        }
        present.splice(..0, std::mem::take(&mut pairing.adopted));
        pairing.conclude()
    }

    fn new(listing: &'a Listing<'a>, present: &[Present], state: &'a mut SourceState) -> Self {
        let (mut changed, mut unchanged) = (BTreeMap::new(), HashSet::new());
        for it in present {
            let (path, stamp) = (&it.file.path, it.file.stamp);
            let is_due = || state.next_checks.get(path).is_none_or(|due| *due <= listing.time);
            let is_unchanged = state.ledger.get(path).is_some_and(|entry| match entry.absence {
                None => {
                    entry.stamp == stamp
                        && !(entry.is_unchecked && is_due())
                        && (entry.has_records() || entry.is_finished)
                }
                Some(absence) => {
                    let judged = state.successors.get(path).and_then(|it| it.stamp);
                    absence.is_settled
                        && judged.is_some_and(|old| {
                            old == stamp || (old.id() == stamp.id() && old.size < stamp.size && !is_due())
                        })
                }
            });
            if is_unchanged {
                unchanged.insert(path.as_path());
            } else {
                changed.insert(path.clone(), it.clone());
            }
        }
        let is_open = |(key, entry): &(&Path, &Entry)| {
            let is_settled = entry.absence.is_some_and(|it| it.is_settled && !(it.is_found && listing.is_first))
                && entry.set_aside.is_none();
            !unchanged.contains(key) && (changed.contains_key(*key) || !is_settled)
        };
        let open = state.ledger.entries().filter(is_open).map(|(key, entry)| (key.into(), entry.clone())).collect();
        let (claims, found, known_copies, undecided, adopted) = Default::default();
        Self { listing, state, open, changed, claims, found, known_copies, undecided, adopted }
    }

    fn is_in_place(&self, key: &Path, entry: &Entry) -> bool {
        entry.has_records() && self.changed.get(key).is_some_and(|it| it.file.stamp.id() == entry.stamp.id())
    }

    /// The entries that are worth a look around the folder: when they go, once more after that, and whenever their path
    /// gets another file. Some cannot show a rotation by themselves.
    fn sought(&self) -> Vec<PathBuf> {
        let is_sought = |(key, entry): &(&PathBuf, &Entry)| {
            let there = self.changed.get(*key).map(|it| it.file.stamp);
            let is_due = match entry.absence {
                None => there != Some(entry.stamp) || entry.has_records(),
                Some(absence) if absence.is_found && self.listing.is_first => true,
                Some(absence) => there.is_some() || (!absence.is_settled && self.is_overdue(absence)),
            };
            let is_unsure = entry.may_be_any_text() && there.is_some_and(|there| there != entry.stamp);
            ((is_due && !self.is_done(key)) || is_unsure) && self.listing.wants(key, entry)
        };
        self.open.iter().filter(is_sought).map(|(key, _)| key.clone()).collect()
    }

    fn is_overdue(&self, absence: Absence) -> bool {
        self.listing.time - absence.since >= RESTING_TIME
    }

    fn is_done(&self, key: &Path) -> bool {
        self.found.contains_key(key) || self.undecided.contains(key)
    }

    /// The open entries that have no file yet, either those with records or those without.
    fn unpaired(&self, with_records: bool) -> Vec<PathBuf> {
        let is_it = |(key, entry): &(&PathBuf, &Entry)| entry.has_records() == with_records && !self.is_done(key);
        self.open.iter().filter(is_it).map(|(key, _)| key.clone()).collect()
    }

    fn pair_by_inode(&mut self, neighbours: &Neighbours, with_records: bool) {
        let by_id: HashMap<_, _> = self.changed.values().map(|it| (it.file.stamp.id(), it.file.clone())).collect();
        for key in self.unpaired(with_records) {
            let (entry, id) = (&self.open[&key], self.open[&key].stamp.id());
            let unlisted = || neighbours.with_id(id).or_else(|| search::listed(&self.state.handles.locate(id)?.1?));
            let file = by_id.get(&id).cloned().or_else(|| self.listing.wants(&key, entry).then(unlisted)?);
            let is_tried = |file: &ListedFile| file.path == key && with_records;
            if let Some(file) = file.filter(|file| !is_tried(file) && !entry.absence.is_some_and(|it| it.is_found)) {
                self.try_file(&key, file);
            }
        }
    }

    fn pair_by_path(&mut self, with_records: bool, tried: &[PathBuf]) {
        for key in self.unpaired(with_records).iter().filter(|key| tried.binary_search(key).is_err()) {
            self.try_path(key);
        }
    }

    fn try_path(&mut self, key: &Path) {
        if let Some(there) = self.changed.get(key) {
            self.try_file(key, there.file.clone());
        }
    }

    /// Gives the file to the entry, if it is free and starts with the entry's text.
    fn try_file(&mut self, key: &Path, file: ListedFile) {
        let entry = &self.open[key];
        // An empty file's inode may have gone to a newer version of the file at this path.
        let is_taken = !entry.has_records()
            && file.path != key
            && self.open.get(&file.path).is_some_and(Entry::has_records)
            && !self.found.contains_key(&file.path);
        if is_taken || !self.is_free(&file.path) || format1::is_old(entry) {
            return;
        }
        let (old, new, started) = (entry.stamp, file.stamp, Instant::now());
        let is_same_file = old.id() == new.id();
        let is_renamed = is_same_file && file.path != key && (old.size, old.modified) == (new.size, new.modified);
        let may_skimp = self.listing.local.is_watching && !self.listing.is_first && is_same_file && new.size > old.size;
        let is_due = self.state.next_checks.get(&file.path).is_none_or(|due| *due <= self.listing.time);
        let depth = if may_skimp && entry.absence.is_none() && !is_due { Depth::Tail } else { Depth::Whole };
        let is_known = !entry.has_records() || (is_renamed && !entry.is_unchecked && entry.absence.is_none());
        let holds = || file.text(&self.listing.local.rules)?.starts_with(&entry.read.text, depth);
        match if is_known { Ok(true) } else { holds() } {
            Ok(true) => {
                let is_finished = entry.is_finished && is_same_file && old.size == new.size && entry.has_records();
                let read = entry.read.clone();
                if depth == Depth::Whole && self.listing.local.is_watching {
                    let wait = started.elapsed().as_micros() * CHECK_SHARE * self.changed.len() as u128 / 1000;
                    self.state.next_checks.insert(file.path.clone(), self.listing.time + wait.min(3_600_000) as Millis);
                }
                self.claim(key, file, read, is_finished, depth);
            }
            Err(error) if is_stale(&error) => {
                self.state.is_stale = true;
                self.undecided.extend([key.into(), file.path]);
            }
            // What cannot be read is no entry's. Reading it as a new file will say why.
            Ok(false) | Err(_) => {}
        }
    }

    /// Whether no entry has the file at a path yet.
    fn is_free(&self, path: &Path) -> bool {
        let is_unchanged =
            self.state.ledger.get(path).is_some_and(|it| it.absence.is_none()) && !self.open.contains_key(path);
        !is_unchanged && !self.claims.contains_key(path) && !self.undecided.contains(path)
    }

    /// Gives absent entries their copies: packed, unpacked, or left by copytruncate.
    fn pair_by_content(&mut self, sought: &[PathBuf], neighbours: &Neighbours) {
        let lost: HashSet<_> = self.unpaired(true).into_iter().collect();
        if lost.is_empty() {
            return;
        }
        let listed: Vec<_> = self.changed.values().map(|it| it.file.clone()).collect();
        listed.into_iter().for_each(|file| self.try_content(file, &lost));

        let sought: Vec<_> = sought.iter().filter(|key| lost.contains(*key)).collect();
        let wanted = sought.iter().map(|&key| key.clone()).collect();
        let stems: BTreeMap<_, _> = sought
            .iter()
            .map(|key| self.open[*key].name(key))
            .chain(sought.iter().map(|key| key.as_path()))
            .map(|name| (names::stem(name), name))
            .collect();
        let related: BTreeSet<_> = stems.values().flat_map(|name| neighbours.related_to(name)).collect();
        related.iter().filter_map(|path| search::listed(path)).for_each(|file| self.try_content(file, &wanted));

        sought.iter().for_each(|key| self.find_known_copy(key));

        // A copy under any other name must have been made since its original was last seen.
        let displaced = sought.iter().filter(|key| !self.is_done(key) && self.changed.contains_key(**key));
        let folders: BTreeMap<_, _> =
            displaced.map(|key| (key.parent(), (key, self.open[*key].stamp.changed))).collect();
        for (key, since) in folders.into_values() {
            let others = neighbours.beside(key).iter().filter(|path| !related.contains(path));
            let newer = others.filter_map(|path| search::listed(path)).filter(|file| file.stamp.changed >= since);
            newer.for_each(|file| self.try_content(file, &wanted));
        }
    }

    /// The copy may have an entry of its own already, from a listing before the truncation.
    fn find_known_copy(&mut self, key: &Path) {
        let (entry, text) = (&self.open[key], &self.open[key].read.text);
        let Some(first) = entry.read.first else { return };
        if self.is_done(key) || entry.read.is_timeless || !self.changed.contains_key(key) {
            return;
        }
        let is_copy = |(path, other): &(&Path, &Entry)| {
            let holds = || {
                search::listed(path).is_some_and(|file| {
                    file.text(&self.listing.local.rules)
                        .and_then(|it| it.starts_with(text, Depth::Tail))
                        .unwrap_or(false)
                })
            };
            let is_start = other.read.text.length < text.length && text.marks.starts_with(&other.read.text.marks);
            *path != key && other.absence.is_none() && names::are_related(key, path) && (is_start || holds())
        };
        // A banner may be the first record of any number of files.
        let claims = self
            .claims
            .iter()
            .map(|(path, claim)| (path.as_path(), claim))
            .filter(|(_, it)| it.read.first == Some(first));
        if claims.chain(self.state.ledger.longer(first, &[], 0)).take(1000).any(|it| is_copy(&it)) {
            self.known_copies.insert(key.into());
        }
    }

    fn try_content(&mut self, file: ListedFile, lost: &HashSet<PathBuf>) {
        if !self.is_free(&file.path) {
            return;
        }
        let (rules, ending) = (&self.listing.local.rules, self.listing.ending(&file, false));
        // Records without times prove nothing by themselves, so such a text moves only once, at once, and in name too.
        let admits = |key: &Path, entry: &Entry| {
            let has_just_moved = || {
                let is_recent =
                    entry.absence.is_none_or(|it| !it.is_found && self.listing.time - it.since < 2 * RESTING_TIME);
                let is_named_alike =
                    names::are_related(entry.name(key), &file.path) || names::are_related(key, &file.path);
                is_recent && is_named_alike && !self.found.contains_key(key)
            };
            lost.contains(key) && key != file.path && (!entry.read.is_timeless || has_just_moved())
        };
        let recognise = || {
            let Some(first) = file.text(rules)?.opening(ending)?.first else { return Ok(None) };
            Recogniser { absent: Some(lost), ..self.state.recogniser(rules) }.recognise(
                &file,
                first,
                &Progress::default(),
                &admits,
            )
        };
        match recognise() {
            Ok(Some(Match { key, read, is_within })) => {
                if self.changed.contains_key(&file.path) && names::stem(&key) != names::stem(&file.path) {
                    self.state.report_copy(&file.path, &key, is_within);
                }
                self.claim(&key, file, read, is_within, Depth::Whole);
            }
            Err(error) if is_stale(&error) => self.state.is_stale = true,
            Ok(None) | Err(_) => {}
        }
    }

    /// Follows the files that had an entry's path after it, and were rotated away unseen.
    fn adopt_later_files(&mut self, key: &Path, neighbours: &Neighbours) {
        let entry = &self.open[key];
        let (to, name) = (self.found.get(key), entry.name(key).to_owned());
        let (live, example) = match (entry.was_moved, entry.may_be_any_text()) {
            _ if self.undecided.contains(key) => return,
            // Nothing but a name leads to the packed copy of a rotated file of which next to nothing was read.
            (true, true) if to.is_none() => (name.as_path(), Some(key.to_owned())),
            (true, _) => return,
            (false, _) => (key, to.filter(|to| *to != key).cloned()),
        };
        // Packing keeps the time, to the second at least, of a file that was listed and never opened.
        let since = match entry.has_records() || entry.stamp.size == 0 {
            true => entry.seen - entry.stamp.clock_step(),
            false => entry.seen.min(entry.stamp.modified_millis() / 1000 * 1000),
        };
        let rotated =
            neighbours.related_to(live).iter().filter(|path| names::is_rotated(path, live, example.as_deref()));
        let mut later: Vec<_> = rotated.filter_map(|path| search::listed(path)).collect();
        later.retain(|file| file.stamp.modified_millis() >= since && self.is_free(&file.path));
        later.sort_by_key(|file| file.stamp.modified);
        for file in later {
            tracing::info!("{}: following it, since it had the name {} meanwhile", shown(&file.path), shown(&name));
            let present = Present { file, listed_as: Some(name.clone()), is_listed: false };
            self.claims
                .insert(present.file.path.clone(), Entry { was_moved: true, is_adopted: true, ..self.fresh(&present) });
            self.adopted.push(present);
        }
    }

    /// Goes on in a file that has no name any more.
    fn hold_deleted(&mut self, key: &Path) {
        let (entry, id) = (&self.open[key], self.open[key].stamp.id());
        let Some((stamp, None)) = self.state.handles.locate(id) else { return };
        let file = ListedFile { path: deleted_key(entry.name(key), &stamp), stamp, handle: self.state.handles.get(id) };
        let is_replaced_by_empty = !entry.has_records() && self.found.get(key).is_some_and(|to| to == key);
        if (!self.is_done(key) || is_replaced_by_empty) && file.path != key && entry.absence.is_none() {
            let found = self.found.remove(key);
            self.try_file(key, file);
            self.found.remove(key);
            self.found.extend(found.map(|to| (key.into(), to)));
        }
    }

    fn fresh(&self, present: &Present) -> Entry {
        let Present { file, listed_as, .. } = present;
        let is_unchecked = file.stamp.may_hide_a_write();
        Entry {
            stamp: file.stamp,
            seen: self.listing.time,
            listed_as: listed_as.clone(),
            is_unchecked,
            ..Entry::default()
        }
    }

    fn claim(&mut self, key: &Path, file: ListedFile, read: Progress, is_finished: bool, depth: Depth) {
        let old = &self.open[key];
        let present = self.changed.get(&file.path).cloned().unwrap_or_else(|| {
            self.adopted.push(Present { file: file.clone(), listed_as: Some(old.name(key).into()), is_listed: false });
            self.adopted[self.adopted.len() - 1].clone()
        });
        let (fresh, is_in_place) = (self.fresh(&present), file.path == key);
        let entry = Entry {
            read,
            is_finished,
            seen: if is_in_place { old.seen } else { fresh.seen },
            is_unchecked: fresh.is_unchecked || depth == Depth::Tail,
            was_moved: old.was_moved
                || key.file_name() != file.path.file_name()
                || (!is_in_place && !present.is_listed),
            set_aside: old.set_aside.clone().filter(|_| old.is_edit || (old.absence.is_none() && !is_finished)),
            is_adopted: old.is_adopted && is_in_place,
            is_edit: old.is_edit,
            by_replace: old.by_replace && is_finished,
            unknown: old.unknown.clone(),
            ..fresh
        };
        self.claims.insert(file.path.clone(), entry);
        let found = self.found.entry(key.into()).or_insert_with(|| file.path.clone());
        if names::is_backup(found) {
            *found = file.path;
        }
    }

    /// Writes the claims and the absences into the ledger, and takes in the files that no entry has.
    fn conclude(mut self) -> Result<HashMap<PathBuf, Entry>> {
        let (mut predecessors, known): (_, HashSet<_>) = (HashMap::new(), self.open.keys().cloned().collect());
        for (key, entry) in std::mem::take(&mut self.open) {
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
        let by_id: HashMap<_, _> = predecessors.values().map(|it| (it.entry.stamp.id(), it)).collect();
        let mut new = HashMap::new();
        for (path, present) in self.changed.iter().filter(|(path, _)| !self.undecided.contains(*path)) {
            let (entry, file) = (self.fresh(present), &present.file);
            if let Some(old) = predecessors.get(path).or_else(|| by_id.get(&file.stamp.id()).copied()) {
                successor::take_in(self.listing, self.state, file, entry, old)?;
            } else if self.listing.local.is_watching || known.contains(path) {
                // So that it is looked for, if it goes before its turn.
                self.state.record(path, entry);
            } else {
                new.insert(path.clone(), entry);
            }
        }
        Ok(new)
    }

    /// `None` if the entry is dropped.
    fn mark_absent(&mut self, key: &Path, mut entry: Entry) -> Option<Predecessor> {
        let (to, is_wanted) = (self.found.get(key), self.listing.wants(key, &entry));
        let is_displaced = self.changed.contains_key(key) || self.claims.contains_key(key);
        // The entry of a log's own name stays, for the next file of that name.
        let has_left =
            to.is_some_and(|to| self.changed.contains_key(to) || entry.was_moved) && !is_displaced && !key.exists();
        self.state.next_checks.remove(key);
        if has_left || (!entry.has_records() && !format1::is_old(&entry) && (is_displaced || entry.was_moved)) {
            self.state.wants_commit |= self.state.ledger.remove(key).is_some_and(|it| it.set_aside.is_some());
            return None;
        }
        let is_new = entry.absence.is_none();
        let mut absence = entry.absence.unwrap_or(Absence { since: self.listing.time, ..Absence::default() });
        absence.is_found |= to.is_some_and(|to| !names::is_backup(to)) || self.known_copies.contains(key);
        absence.is_retired |= key == deleted_key(entry.name(key), &entry.stamp);
        absence.is_settled |= self.is_overdue(absence);
        let is_held = self.claims.contains_key(&deleted_key(entry.name(key), &entry.stamp));
        if is_new
            && is_wanted
            && to.is_none()
            && !is_held
            && !is_displaced
            && !entry.is_finished
            && entry.set_aside.is_none()
            && entry.read.place.offset < entry.stamp.size
        {
            tracing::warn!("{}: it has gone before it was read to its end", shown(key));
        }
        entry.absence = Some(absence);
        if !is_displaced {
            entry.set_aside = None;
            self.state.successors.remove(key);
        }
        let is_empty = !entry.has_records() && !format1::is_old(&entry);
        match is_empty && absence.is_settled && !absence.is_found {
            true => drop(self.state.ledger.remove(key)),
            false => self.state.record(key, entry.clone()),
        }
        (!is_empty).then(|| Predecessor {
            key: key.into(),
            entry,
            is_new,
            has_copy: to.is_some() || is_held || absence.is_found,
        })
    }
}
