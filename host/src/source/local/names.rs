//! What the names of two files say about them. Names only narrow a search down, and content decides it.

use std::path::Path;

const PACKED_SUFFIXES: [&str; 4] = [".gz", ".zst", ".bz2", ".xz"];
/// As editors and `sed -i` leave them beside an edited file.
const BACKUP_SUFFIXES: [&str; 3] = ["~", ".bak", ".orig"];

pub fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

fn unpacked_name(path: &Path) -> &str {
    let name = name_of(path);
    PACKED_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// The name up to its first dot.
pub fn stem(path: &Path) -> &str {
    name_of(path)
        .split('.')
        .find(|part| !part.is_empty())
        .unwrap_or_default()
}

/// Its stem, and the stems that it may have had before a date or a number was added: `app-03-05`, `app-03`, `app`.
pub fn earlier_stems(path: &Path) -> impl Iterator<Item = &str> {
    let stem = stem(path);
    std::iter::once(stem).chain(
        stem.rmatch_indices(|c: char| !c.is_alphanumeric())
            .map(|(end, _)| &stem[..end]),
    )
}

/// Whether `later` may be a moved, packed, unpacked or rotated `earlier`.
pub fn are_related(earlier: &Path, later: &Path) -> bool {
    earlier_stems(later).any(|it| it == stem(earlier))
}

pub fn is_backup(path: &Path) -> bool {
    BACKUP_SUFFIXES
        .iter()
        .any(|suffix| name_of(path).ends_with(suffix))
}

/// Whether a file has the name of `live`, and after that a number or a date.
pub fn is_numbered(file: &Path, live: &Path) -> bool {
    let is_number = |text: &str| {
        text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic)
    };
    let suffix = unpacked_name(file).strip_prefix(name_of(live));
    suffix.is_some_and(|suffix| suffix.starts_with(['.', '-', '_']) && is_number(suffix))
}

/// Whether a file's name differs only in its digits from that of `example`, which is a rotated file of `live`.
pub fn is_rotated_like(file: &Path, live: &Path, example: &Path) -> bool {
    let shape = |path| {
        unpacked_name(path)
            .split(|c: char| c.is_ascii_digit())
            .filter(|part| !part.is_empty())
    };
    !shape(example).eq(shape(live)) && shape(example).eq(shape(file))
}

#[cfg(test)]
#[test]
fn only_a_logs_own_old_files_are_taken_for_rotated() {
    let numbered = |file| is_numbered(Path::new(file), Path::new("app.log"));
    assert_eq!(
        ["app.log.1", "old/app.log.12.gz", "app.log-20260301.zst"].map(numbered),
        [true; 3]
    );
    assert_eq!(
        [
            "app.log",
            "app.log.bak",
            "app.log2",
            "app-2.log",
            "app.log.1.tmp"
        ]
        .map(numbered),
        [false; 5]
    );
    let like = |file| {
        is_rotated_like(
            Path::new(file),
            Path::new("app.log"),
            Path::new("app.1.log"),
        )
    };
    assert_eq!(
        ["app.2.log.gz", "app-2.log", "api.2.log"].map(like),
        [true, false, false]
    );
}
