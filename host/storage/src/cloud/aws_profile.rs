//! A profile in the files that `aws configure` writes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use hydrant_base::secrets;
use object_store::StaticCredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};

use super::aws_process::CredentialProcess;
use super::variable;

/// With one of these, getting credentials takes a login or a chain of roles, which AWS's own command knows how to do.
const NEEDS_AWS_COMMAND: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];

pub struct Profile {
    name: String,
    settings: HashMap<String, String>,
}

impl Profile {
    /// The credentials file wins over the config file. A file that is not there has no settings.
    pub fn read(name: &str) -> Self {
        let text = |path_variable, file| {
            let default = || Some(std::env::home_dir()?.join(".aws").join(file));
            let path = variable(path_variable).map(PathBuf::from).or_else(default);
            path.and_then(|path| std::fs::read_to_string(path).ok())
                .unwrap_or_default()
        };
        let files = [
            text("AWS_CONFIG_FILE", "config"),
            text("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ];
        Self {
            name: name.into(),
            settings: files.iter().flat_map(|file| section(file, name)).collect(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// A role comes before keys, which are then only the means to assume it.
    pub fn credentials(&self) -> Option<AwsCredentialProvider> {
        if NEEDS_AWS_COMMAND.iter().any(|key| self.get(key).is_some()) {
            let profile = format!("--profile={}", self.name);
            let command = [
                "aws",
                "configure",
                "export-credentials",
                "--format=process",
                &profile,
            ];
            return Some(CredentialProcess::of(&self.name, &command));
        }
        if let Some((id, secret)) = self
            .get("aws_access_key_id")
            .zip(self.get("aws_secret_access_key"))
        {
            let token = self
                .get("aws_session_token")
                .inspect(|it| secrets::remember(it));
            return Some(Arc::new(StaticCredentialProvider::new(AwsCredential {
                key_id: id.into(),
                secret_key: secret.into(),
                token: token.map(Into::into),
            })));
        }
        let command = ["sh", "-c", self.get("credential_process")?];
        Some(CredentialProcess::of(&self.name, &command))
    }

    /// To follow the other ways in an error.
    pub fn why_no_credentials(&self) -> String {
        let name = &self.name;
        if self.settings.is_empty() {
            format!("; ~/.aws has no profile \"{name}\"")
        } else {
            format!("; the profile \"{name}\" has no keys, role or credential_process")
        }
    }
}

/// Without what stands indented under a key that has no value, such as `s3 =`.
fn section(file: &str, profile: &str) -> Vec<(String, String)> {
    let (mut settings, mut is_inside, mut parent_indent) = (Vec::new(), false, None);
    for whole in file.trim_start_matches('\u{feff}').lines() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let name = title.strip_prefix("profile ").unwrap_or(title);
            (is_inside, parent_indent) = (name.trim().trim_matches(['"', '\'']) == profile, None);
        } else if is_inside
            && parent_indent.is_none_or(|parent| indent <= parent)
            && !line.starts_with(['#', ';'])
            && let Some((key, value)) = line.split_once('=')
        {
            parent_indent = value.is_empty().then_some(indent);
            if !value.is_empty() {
                settings.push((key.trim().to_lowercase(), value.trim().into()));
            }
        }
    }
    settings
}

#[cfg(test)]
#[test]
fn only_the_named_profiles_own_settings_are_read() {
    let file = "[default]\r\nregion = a\r\n\r\n[profile \"my work\"]\r\n# region = x\r\ns3 =\r\n  endpoint_url = y\r\n\
        REGION=b\r\n[other]\r\nregion = c\r\n";
    assert_eq!(section(file, "my work"), [("region".into(), "b".into())]);
}

#[cfg(test)]
#[test]
fn fuzz_profiles() {
    let seed =
        "[default]\nregion = a\n[profile 'work']\n; x = y\ns3 =\n  endpoint_url = y\nREGION=b\n";
    hydrant_fuzz::fuzz([seed], |input| {
        let file = String::from_utf8_lossy(input);
        let followed = format!("{file}\n[other]\nregion = c\n");
        assert_eq!(section(&file, "work"), section(&followed, "work"));
    });
}
