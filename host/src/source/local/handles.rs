//! Keeps watched files open, so that one is read to its end even if it is deleted or moved out of sight.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;

use super::stamp::{FileId, Stamp};
use super::text::ListedFile;

/// The files that were written last. Others are found by their inodes and names.
const MAX_HANDLES: usize = 512;

#[derive(Default)]
pub struct Handles(HashMap<FileId, Arc<File>>);

impl Handles {
    pub fn get(&self, id: FileId) -> Option<Arc<File>> {
        self.0.get(&id).cloned()
    }

    /// A held file as it is now, and its path unless it has been deleted.
    pub fn locate(&self, id: FileId) -> Option<(Stamp, Option<PathBuf>)> {
        let file = self.0.get(&id)?;
        let is_it = |path: &PathBuf| {
            path.to_str().is_some() && path.metadata().is_ok_and(|it| Stamp::of(&it).id() == id)
        };
        let path = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
            .ok()
            .filter(is_it);
        Some((Stamp::of(&file.metadata().ok()?), path))
    }

    /// Holds the newest of these files, and lets all others go.
    pub fn hold(&mut self, mut files: Vec<&ListedFile>) {
        if files.len() > MAX_HANDLES {
            files.select_nth_unstable_by_key(MAX_HANDLES, |file| {
                std::cmp::Reverse(file.stamp.modified)
            });
            files.truncate(MAX_HANDLES);
        }
        let held = |file: &ListedFile| {
            Some((
                file.stamp.id(),
                self.get(file.stamp.id()).or_else(|| file.open().ok())?,
            ))
        };
        self.0 = files.into_iter().filter_map(held).collect();
    }
}
