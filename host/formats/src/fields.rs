//! The fields that a decoder keeps, and the names that it has seen.

use foldhash::{HashMap, HashSet};

/// How many names discovery keeps apart. It is well above the columns that it makes, since some are excluded or null.
const MAX_DISCOVERED_NAMES: usize = 16_000;
const MAX_HINTS: usize = 4096;
const MAX_HINT_BYTES: usize = 256;

/// The index of a field's column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId(u32);

impl FieldId {
    /// Takes the values that nothing reads, which saves a branch for each.
    pub const UNREAD: Self = Self(0);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct FieldNames {
    ids: HashMap<String, FieldId>,
    /// From index 1. A path has none.
    names: Vec<Option<String>>,
    /// The keys of each, from the record inwards.
    paths: Vec<(Vec<String>, FieldId)>,
    /// The fields that are kept only for the paths into them.
    mere_roots: Vec<FieldId>,
    /// Every field of the input is kept, for discovery.
    pub keeps_all: bool,
    seen_in_order: Vec<String>,
    seen: HashSet<String>,
}

impl FieldNames {
    /// Asks for a field to be kept.
    pub fn keep(&mut self, name: &str) -> FieldId {
        let id = *self.ids.entry(name.into()).or_insert_with(|| {
            self.names.push(Some(name.into()));
            FieldId(self.names.len() as u32)
        });
        self.mere_roots.retain(|root| *root != id);
        id
    }

    /// The same for the start of a path. A decoder that fills every path into it may leave the field itself absent.
    pub fn keep_root(&mut self, name: &str) -> FieldId {
        self.find(name).unwrap_or_else(|| {
            let id = self.keep(name);
            self.mere_roots.push(id);
            id
        })
    }

    pub(crate) fn is_read_whole(&self, id: FieldId) -> bool {
        self.keeps_all || !self.mere_roots.contains(&id)
    }

    /// The paths into a field, each without the field's name.
    pub(crate) fn paths_in(&self, name: &str) -> impl Iterator<Item = (&[String], FieldId)> {
        let own = self.paths.iter().filter(move |(keys, _)| keys[0] == name);
        own.map(|(keys, id)| (&keys[1..], *id))
    }

    /// Asks for a column of what lies within a kept field. A decoder fills it only where that costs no second look at
    /// the record. In a row that it leaves absent, the path must be followed from the field.
    pub fn keep_path(&mut self, keys: &[&str]) -> FieldId {
        if self.path(keys) == FieldId::UNREAD {
            self.names.push(None);
            let keys = keys.iter().map(|key| key.to_string()).collect();
            self.paths.push((keys, FieldId(self.names.len() as u32)));
        }
        self.path(keys)
    }

    pub(crate) fn path(&self, keys: &[&str]) -> FieldId {
        let found = self.paths.iter().find(|(kept, _)| kept == keys);
        found.map_or(FieldId::UNREAD, |(_, id)| *id)
    }

    /// Those that start with these keys, and go on.
    pub(crate) fn paths_through(&self, keys: &[&str]) -> Vec<FieldId> {
        let goes_on = |kept: &[String]| kept.len() > keys.len() && kept[..keys.len()] == *keys;
        let found = self.paths.iter().filter(|(kept, _)| goes_on(kept));
        found.map(|(_, id)| *id).collect()
    }

    /// For a name that the input has. A fast decoder remembers the answer.
    pub fn resolve(&mut self, name: &str) -> FieldId {
        let id = match self.find(name) {
            Some(id) => id,
            None if self.keeps_all && !self.is_full() => self.keep(name),
            None => FieldId::UNREAD,
        };
        // Names that are not read serve only for hints, and a stream's keys may be ids.
        let has_room = self.seen.len() < MAX_HINTS && name.len() <= MAX_HINT_BYTES;
        if (id != FieldId::UNREAD || has_room) && !self.seen.contains(name) {
            self.seen.insert(name.into());
            self.seen_in_order.push(name.into());
        }
        id
    }

    pub fn find(&self, name: &str) -> Option<FieldId> {
        self.ids.get(name).copied()
    }

    /// The fields that are kept.
    pub fn iter(&self) -> impl Iterator<Item = (FieldId, &str)> {
        let names = (1..).map(FieldId).zip(&self.names);
        names.filter_map(|(id, name)| Some((id, name.as_deref()?)))
    }

    /// With the one for [`FieldId::UNREAD`].
    pub fn column_count(&self) -> usize {
        self.names.len() + 1
    }

    /// Whether a new name would be unread even under discovery.
    pub fn is_full(&self) -> bool {
        self.names.len() >= MAX_DISCOVERED_NAMES
    }

    /// The names that records have had, read or not, in the order in which they came.
    pub fn seen(&self) -> &[String] {
        &self.seen_in_order
    }
}
