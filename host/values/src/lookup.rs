//! Named maps from one text to another. A job may replace a lookup's entries while it runs.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, PoisonError};

use crossbeam::sync::ShardedLock;
use hashbrown::HashTable;
use hydrant_base::text::{excerpt, suggestion};

/// Of all keys and values together. Ten million entries of a hundred bytes fit.
const MAX_BYTES: usize = 1 << 30;

/// Keys and values, which lie end to end so that an entry takes about 20 bytes beside its text.
#[derive(Default)]
pub struct Entries {
    text: String,
    table: HashTable<Entry>,
    hasher: foldhash::fast::RandomState,
}

/// Where its key starts, where its value starts, and where that ends.
#[derive(Clone, Copy)]
struct Entry([u32; 3]);

impl Entry {
    fn key(self, text: &str) -> &str {
        &text[self.0[0] as usize..self.0[1] as usize]
    }

    fn value(self, text: &str) -> &str {
        &text[self.0[1] as usize..self.0[2] as usize]
    }
}

impl Entries {
    /// A key may come again, but only with the same value.
    pub fn insert(&mut self, key: &str, value: &str) -> Result<(), String> {
        match self.get(key) {
            Some(held) if held == value => return Ok(()),
            Some(held) => {
                let [key, held, value] = [key, held, value].map(excerpt);
                return Err(format!(
                    "the key \"{key}\" has two values, \"{held}\" and \"{value}\""
                ));
            }
            None if self.text.len() + key.len() + value.len() > MAX_BYTES => {
                return Err("a lookup is limited to 1 GiB of keys and values".into());
            }
            None => {}
        }
        let start = self.text.len();
        self.text.extend([key, value]);
        let entry = Entry([start, start + key.len(), self.text.len()].map(|at| at as u32));
        let hash = |entry: &Entry| self.hasher.hash_one(entry.key(&self.text));
        self.table.insert_unique(hash(&entry), entry, hash);
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let is_it = |entry: &Entry| entry.key(&self.text) == key;
        let found = self.table.find(self.hasher.hash_one(key), is_it)?;
        Some(found.value(&self.text))
    }

    pub fn count(&self) -> usize {
        self.table.len()
    }
}

/// Each thread reads through a lock of its own, so that they do not contend for one.
#[derive(Default)]
pub struct Lookup(ShardedLock<Entries>);

impl Lookup {
    pub fn new(entries: Entries) -> Self {
        Self(entries.into())
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.read(|entries| entries.get(key).map(String::from))
    }

    pub fn replace(&self, entries: Entries) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = entries;
    }

    /// Whether replacing its entries with these would leave some key without a value.
    pub fn would_lose_keys(&self, new: &Entries) -> bool {
        self.read(|old| (old.table.iter()).any(|entry| new.get(entry.key(&old.text)).is_none()))
    }

    fn read<T>(&self, read: impl FnOnce(&Entries) -> T) -> T {
        read(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Lookup({} entries)", self.read(Entries::count))
    }
}

/// Those that a spec declares.
#[derive(Clone, Debug, Default)]
pub struct Lookups(Arc<BTreeMap<String, Arc<Lookup>>>);

impl Lookups {
    pub fn all(&self) -> impl Iterator<Item = (String, Arc<Lookup>)> {
        self.0
            .iter()
            .map(|(name, lookup)| (name.clone(), lookup.clone()))
    }

    pub fn named(&self, name: &str) -> Result<Arc<Lookup>, String> {
        self.0.get(name).cloned().ok_or_else(|| {
            format!(
                "no lookup is named \"{}\" under \"lookups\", at the top of the spec{}",
                excerpt(name),
                suggestion(name, self.0.keys().map(String::as_str))
            )
        })
    }
}

impl FromIterator<(String, Arc<Lookup>)> for Lookups {
    fn from_iter<I: IntoIterator<Item = (String, Arc<Lookup>)>>(lookups: I) -> Self {
        Self(Arc::new(lookups.into_iter().collect()))
    }
}

#[cfg(test)]
#[test]
fn entries_answer_as_a_map_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut entries, mut model) = (Entries::default(), BTreeMap::new());
    for _ in 0..5000 {
        let mut text = |most| {
            String::from_iter(
                (0..random.u8(..most)).map(|_| random.choice(['a', 'é', 'b']).unwrap()),
            )
        };
        let (key, value) = (text(8), text(2));
        let is_same = *model.entry(key.clone()).or_insert(value.clone()) == value;
        assert_eq!(entries.insert(&key, &value).is_ok(), is_same);
        let other = text(8);
        assert_eq!(entries.get(&other), model.get(&other).map(String::as_str));
    }
    assert_eq!(entries.count(), model.len());
}
