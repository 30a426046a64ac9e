//! The profile that `AWS_PROFILE` names, in the files that `aws configure` writes.

use std::collections::HashMap;
use std::path::PathBuf;

/// Its settings by name. Those of the credentials file win, and a file that is not there has none.
pub fn read() -> HashMap<String, String> {
    let name = std::env::var("AWS_PROFILE").unwrap_or("default".into());
    let text = |variable, file| {
        let default = || Some(std::env::home_dir()?.join(".aws").join(file));
        let path = std::env::var_os(variable)
            .map(PathBuf::from)
            .or_else(default);
        path.and_then(|path| std::fs::read_to_string(path).ok())
            .unwrap_or_default()
    };
    let files = [
        text("AWS_CONFIG_FILE", "config"),
        text("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
    ];
    files.iter().flat_map(|file| section(file, &name)).collect()
}

fn section(file: &str, profile: &str) -> Vec<(String, String)> {
    let (mut settings, mut is_inside) = (Vec::new(), false);
    for line in file.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = title.strip_prefix("profile ").unwrap_or(title).trim() == profile;
        } else if is_inside && let Some((key, value)) = line.split_once('=') {
            settings.push((key.trim().to_lowercase(), value.trim().into()));
        }
    }
    settings
}

#[cfg(test)]
#[test]
fn only_the_named_profile_is_read() {
    let file =
        "[default]\r\nregion = a\r\n\r\n[profile work]\r\nREGION=b\r\n[other]\r\nregion = c\r\n";
    assert_eq!(section(file, "work"), [("region".into(), "b".into())]);
}
