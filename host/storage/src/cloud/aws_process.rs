//! Credentials that a command prints, as for a profile's `credential_process`. It is run again before they expire.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use hydrant_base::clock::{self, Millis};
use hydrant_base::secrets;
use hydrant_base::sync::locked;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::check_header_value;

/// What the command `timeout` is given, and what it exits with once that has passed.
const TIME_LIMIT: [&str; 2] = ["--kill-after=5", "60"];
const TIMED_OUT: i32 = 124;

#[derive(Debug)]
pub struct CredentialProcess {
    profile: String,
    command: Vec<String>,
    cached: Mutex<Option<Cached>>,
}

#[derive(Debug)]
struct Cached {
    credential: Arc<AwsCredential>,
    expires: Millis,
    renew_at: Millis,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

impl CredentialProcess {
    /// All clients of a profile share one, so that opening another table runs nothing.
    pub fn of(profile: &str, command: &[&str]) -> Arc<Self> {
        static ALL: std::sync::Mutex<BTreeMap<String, Arc<CredentialProcess>>> =
            std::sync::Mutex::new(BTreeMap::new());
        let new = || Self {
            profile: profile.into(),
            command: command.iter().map(|&word| word.into()).collect(),
            cached: Mutex::default(),
        };
        let mut all = locked(&ALL);
        all.entry(profile.into())
            .or_insert_with(|| new().into())
            .clone()
    }

    async fn current(&self) -> Result<Arc<AwsCredential>, String> {
        let mut cached = self.cached.lock().await;
        if let Some(old) = cached.as_ref().filter(|it| clock::now() < it.renew_at) {
            return Ok(old.credential.clone());
        }
        let (credential, expires) = match (self.run().await, cached.take()) {
            (Ok(new), old) => {
                // A server that refuses a signature quotes the request, with its token.
                if let Some(token) = old.as_ref().and_then(|old| old.credential.token.as_ref()) {
                    secrets::forget(token);
                }
                if let Some(token) = &new.0.token {
                    secrets::remember(token);
                }
                new
            }
            (Err(problem), Some(old)) if clock::now() < old.expires => {
                tracing::warn!(
                    "the profile \"{}\" was not renewed: {problem}",
                    self.profile
                );
                (old.credential, old.expires)
            }
            (Err(problem), _) => return Err(problem),
        };
        // Halfway, so that a command that fails, or that prints the same again, has more tries and is not run for each request.
        *cached = Some(Cached {
            credential: credential.clone(),
            expires,
            renew_at: clock::now().midpoint(expires),
        });
        Ok(credential)
    }

    async fn run(&self) -> Result<(Arc<AwsCredential>, Millis), String> {
        let mut command = Command::new("timeout");
        command
            .args(TIME_LIMIT)
            .args(&self.command)
            .stdin(Stdio::null());
        let output = match tokio::task::spawn_blocking(move || command.output()).await {
            Ok(output) => output.map_err(|error| format!("cannot run `timeout`: {error}"))?,
            Err(error) => return Err(error.to_string()),
        };
        if output.status.code() == Some(TIMED_OUT) {
            return Err("its command did not end within a minute".into());
        }
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "its command failed ({}): {}",
                output.status,
                said.trim()
            ));
        }
        // The parser's own errors can quote a secret.
        let printed: Printed = serde_json::from_slice(&output.stdout)
            .map_err(|_| "its command printed no JSON with AccessKeyId and SecretAccessKey")?;
        let expires = match &printed.expiration {
            Some(text) => chrono::DateTime::parse_from_rfc3339(text)
                .map_err(|_| "the Expiration that its command printed is no ISO 8601 time")?
                .timestamp_millis(),
            None => Millis::MAX,
        };
        check_header_value("AccessKeyId", Some(&printed.access_key_id))
            .and(check_header_value(
                "SessionToken",
                printed.session_token.as_ref(),
            ))
            .map_err(|error| error.to_string())?;
        let credential = AwsCredential {
            key_id: printed.access_key_id,
            secret_key: printed.secret_access_key,
            token: printed.session_token,
        };
        Ok((credential.into(), expires))
    }
}

impl CredentialProvider for CredentialProcess {
    type Credential = AwsCredential;

    fn get_credential<'a: 'f, 'f>(
        &'a self,
    ) -> BoxFuture<'f, object_store::Result<Arc<AwsCredential>>>
    where
        Self: 'f,
    {
        Box::pin(async {
            self.current()
                .await
                .map_err(|problem| object_store::Error::Generic {
                    store: "S3",
                    source: format!(
                        "the profile \"{}\" gives no credentials: {problem}",
                        self.profile
                    )
                    .into(),
                })
        })
    }
}
