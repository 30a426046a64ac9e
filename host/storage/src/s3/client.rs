//! Sets an S3 client up from the usual `AWS_*` variables and files.

use std::io::Write;
use std::os::fd::IntoRawFd;
use std::time::Duration;

use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::urls::{is_endpoint, without_user};
use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::connector::Connector;
use super::profile;

const INSTANCE_ROLE: &str = "HYDRANT_S3_INSTANCE_ROLE";

/// For a table.
pub(crate) fn from_environment() -> Result<AmazonS3Builder> {
    // Few tries here: a write that still fails is tried again by a caller who knows how to learn whether it landed.
    let retries = RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(30),
        ..RetryConfig::default()
    };
    let timeout = std::env::var("AWS_TIMEOUT")
        .ok()
        .map(|text| humantime::parse_duration(&text))
        .transpose()
        .map_err(|_| Error::usage("AWS_TIMEOUT must be a duration such as 30s or 5m"))?;
    Ok(with_credentials(settings()?)?
        .with_retry(retries)
        .with_http_connector(Connector { timeout }))
}

/// The endpoint and the region. It must be given credentials before it is built.
pub fn settings() -> Result<AmazonS3Builder> {
    let mut builder = with_container_token(AmazonS3Builder::from_env())?;
    for key in [Key::Endpoint, Key::S3Endpoint] {
        let Some(endpoint) = builder.get_config_value(&key) else {
            continue;
        };
        if endpoint.starts_with("http://") {
            builder = builder.with_allow_http(true);
        }
        // A signed request cannot carry a password, which would only show in every error.
        let endpoint = without_user(&endpoint);
        if !is_endpoint(&endpoint) {
            return Err(Error::usage(
                "AWS_ENDPOINT_URL must be a URL that starts with http:// or https://",
            ));
        }
        builder = builder.with_config(key, endpoint);
    }
    if builder
        .get_config_value(&Key::Region)
        .is_some_and(|it| !is_region(&it))
    {
        return Err(Error::usage("AWS_REGION must be a name such as eu-west-1"));
    }
    Ok(builder)
}

/// It becomes part of a host's name and of a header.
pub fn is_region(name: &str) -> bool {
    name.chars()
        .all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

/// Those of the variables, or else those of the profile, with its region.
pub fn with_credentials(mut builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
    let may_use_instance_role =
        std::env::var_os(INSTANCE_ROLE).is_some_and(|choice| choice == "true");
    if check_credentials(&builder, may_use_instance_role).is_err() {
        let has_region = builder.get_config_value(&Key::Region).is_some();
        for (name, value) in profile::read() {
            match name.parse() {
                Ok(key @ (Key::AccessKeyId | Key::SecretAccessKey | Key::Token)) => {
                    builder = builder.with_config(key, value)
                }
                Ok(Key::Region) if !has_region && is_region(&value) => {
                    builder = builder.with_region(value)
                }
                _ => {}
            }
        }
    }
    check_credentials(&builder, may_use_instance_role).map(|()| builder)
}

/// A container's token may be in a variable, or not be needed. `object_store` reads one only from a file.
fn with_container_token(builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
    let is_set = |key| builder.get_config_value(&key).is_some();
    if !is_set(Key::ContainerCredentialsFullUri) || is_set(Key::ContainerAuthorizationTokenFile) {
        return Ok(builder);
    }
    let token = std::env::var("AWS_CONTAINER_AUTHORIZATION_TOKEN").unwrap_or_default();
    // The file has no name, and stays open until the process ends.
    let file =
        tempfile::tempfile().and_then(|mut file| file.write_all(token.as_bytes()).map(|()| file));
    let descriptor = file
        .failed_at("cannot hold AWS_CONTAINER_AUTHORIZATION_TOKEN in a temporary file")?
        .into_raw_fd();
    Ok(builder.with_config(
        Key::ContainerAuthorizationTokenFile,
        format!("/proc/self/fd/{descriptor}"),
    ))
}

/// With no credentials `object_store` asks the cloud's metadata address, whatever the endpoint is. That must be a choice.
fn check_credentials(builder: &AmazonS3Builder, may_use_instance_role: bool) -> Result<()> {
    let ways: [&[Key]; 4] = [
        &[Key::AccessKeyId, Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[
            Key::ContainerCredentialsFullUri,
            Key::ContainerAuthorizationTokenFile,
        ],
    ];
    if may_use_instance_role
        || ways.iter().any(|keys| {
            keys.iter()
                .all(|key| builder.get_config_value(key).is_some())
        })
    {
        return Ok(());
    }
    Err(Error::usage(format!(
        "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {INSTANCE_ROLE}=true on EC2"
    )))
}

#[cfg(test)]
#[test]
fn the_instance_role_is_never_used_unasked() {
    let keyed = AmazonS3Builder::new()
        .with_access_key_id("id")
        .with_secret_access_key("secret");
    let half = AmazonS3Builder::new().with_config(Key::WebIdentityTokenFile, "token");
    let is_allowed = |(builder, is_chosen)| check_credentials(builder, is_chosen).is_ok();
    assert_eq!(
        [(&keyed, false), (&half, false), (&half, true)].map(is_allowed),
        [true, false, true]
    );
}
