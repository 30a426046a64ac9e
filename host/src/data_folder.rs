//! The tables of a data folder, each followed from version to version.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hydrant_base::error::Result;
use hydrant_base::sync::locked;
use hydrant_spec::is_data_source;
use hydrant_storage::Store;
use hydrant_table::{Inventory, Table};

use crate::query::TableVersion;

pub const DEFAULT_DATA_DIR: &str = "hydrant-data";

pub struct DataFolder {
    pub path: PathBuf,
    store: Store,
    /// Only those that exist, so that made-up names take no memory.
    tables: Mutex<HashMap<String, Arc<Mutex<Followed>>>>,
}

struct Followed {
    table: Arc<Table>,
    inventory: Inventory,
    known: Option<Arc<TableVersion>>,
}

impl DataFolder {
    /// It need not exist yet.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            store: Store::open(path)?,
            tables: Mutex::default(),
        })
    }

    /// Each by its name, in order, with its newest version or the reason why that cannot be read.
    pub fn all(&self) -> Result<Vec<(String, Result<Arc<TableVersion>>)>> {
        let found = |name: String| self.find(&name).transpose().map(|it| (name, it));
        Ok(self
            .store
            .folders()?
            .into_iter()
            .filter_map(found)
            .collect())
    }

    /// The newest version. The log is looked at on every call, so a commit shows at once.
    pub fn find(&self, name: &str) -> Result<Option<Arc<TableVersion>>> {
        if !is_data_source(name) {
            return Ok(None);
        }
        let known = locked(&self.tables).get(name).cloned();
        let followed = match known {
            Some(known) => known,
            None => Arc::new(Mutex::new(Followed {
                table: Table::new(Arc::new(Store::open(&self.path.join(name))?)).into(),
                inventory: Inventory::default(),
                known: None,
            })),
        };
        let newest = locked(&followed).newest();
        match newest {
            Ok(Some(_)) => locked(&self.tables).insert(name.into(), followed),
            _ => locked(&self.tables).remove(name),
        };
        newest
    }
}

impl Followed {
    fn newest(&mut self) -> Result<Option<Arc<TableVersion>>> {
        let Some(snapshot) = self.table.try_snapshot()? else {
            return Ok(None);
        };
        let known = self.known.as_ref().map(|it| &it.snapshot);
        if !known.is_some_and(|it| Arc::ptr_eq(it, &snapshot)) {
            self.inventory
                .follow(&self.table, known.unwrap_or(&snapshot), &snapshot)?;
            let files = self.inventory.files().map(|it| it.add.clone()).collect();
            self.known = Some(TableVersion::new(self.table.clone(), snapshot, files)?.into());
        }
        Ok(self.known.clone())
    }
}
