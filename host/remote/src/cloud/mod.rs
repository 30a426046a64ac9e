//! The objects of S3, Google Cloud Storage and Azure, through `object_store`.

mod azure;
mod google;
mod s3;
mod selection;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use hydrant_base::error::Result;
use hydrant_config::Object as Config;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{Error as StoreError, GetOptions, ObjectMeta, ObjectStore, RetryConfig};
use selection::{Naming, Selection, Target};

use crate::client::Client;
use crate::download::{Fetch, Reply, Request};
use crate::{Failure, Listed, Object, Remote};

trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

/// One cloud, as a config and the environment set it up.
trait Cloud {
    fn client(&self) -> Client {
        Client::default()
    }

    /// It sends no request. It fails if there are no credentials, where `object_store` would ask the metadata address.
    fn open(&self, bucket: &str, client: Client) -> Result<Arc<dyn Bucket>>;
}

struct Objects {
    scheme: &'static str,
    selection: Selection,
    client: Client,
    /// A spec can be checked on a machine that has no credentials.
    buckets: BTreeMap<String, Result<Arc<dyn Bucket>>>,
}

struct StoredObject {
    client: Client,
    bucket: Arc<dyn Bucket>,
    path: Path,
}

pub fn read(type_name: &str, config: &Config<'_>) -> Option<Box<dyn Remote>> {
    let naming = |scheme, has_accounts| Naming {
        scheme,
        has_accounts,
    };
    let (naming, cloud) = match type_name {
        "s3" => (naming("s3", false), s3::read(config)),
        "google" => (naming("gs", false), Some(Box::new(google::Google) as _)),
        "azure" => (naming("azure", false), azure::read(config)),
        _ => (naming("azureStorage", true), azure::read(config)),
    };
    let (selection, cloud) = (Selection::read(config, naming)?, cloud?);
    let (client, mut buckets) = (cloud.client(), BTreeMap::new());
    for Target { bucket, .. } in &selection.targets {
        buckets
            .entry(bucket.clone())
            .or_insert_with(|| cloud.open(bucket, client.clone()));
    }
    if let Some(Err(error)) = buckets.values().find(|bucket| bucket.is_err()) {
        config
            .node
            .warn(format!("it cannot be read from here: {error}"));
    }
    Some(Box::new(Objects {
        scheme: naming.scheme,
        selection,
        client,
        buckets,
    }))
}

/// [`Client::retry`] tries again, for as long as suits a job.
fn no_retries() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}

impl Remote for Objects {
    fn list(&self) -> std::result::Result<Vec<Object>, Failure> {
        let mut objects = Vec::new();
        for target in &self.selection.targets {
            let name = self.name_of(target, &target.key);
            self.add(target, &name, &mut objects)
                .map_err(|failure| failure.within(&name))?;
        }
        let mut names = HashSet::new();
        objects.retain(|object| names.insert(object.name.clone()));
        Ok(objects)
    }
}

impl Objects {
    fn name_of(&self, target: &Target, key: &str) -> String {
        format!("{}://{}/{key}", self.scheme, target.bucket)
    }

    fn add(
        &self,
        target: &Target,
        name: &str,
        objects: &mut Vec<Object>,
    ) -> std::result::Result<(), Failure> {
        let bucket = self.buckets[&target.bucket]
            .as_ref()
            .map_err(Failure::refused)?;
        let mut add = |path: Path, listed| {
            if self.selection.includes(target, path.as_ref()) {
                let name = self.name_of(target, path.as_ref());
                let fetch = Arc::new(StoredObject {
                    client: self.client.clone(),
                    bucket: bucket.clone(),
                    path,
                });
                objects.push(Object {
                    name,
                    listed,
                    fetch,
                });
            }
        };
        if !target.is_prefix {
            add(Path::parse(&target.key).map_err(Failure::refused)?, None);
            return Ok(());
        }
        let (prefix, mut options) = (
            Some(&*target.key).filter(|it| !it.is_empty()),
            PaginatedListOptions::default(),
        );
        loop {
            let page = self.client.retry(name, async || {
                (bucket.list_paginated(prefix, options.clone()).await)
                    .map_err(|error| Failure::of(&error))
            })?;
            // The empty ones are folders, and marks such as `_SUCCESS`.
            for meta in page.result.objects.into_iter().filter(|meta| meta.size > 0) {
                let listed = Listed {
                    size: meta.size,
                    modified: meta.last_modified.timestamp_millis(),
                    version: version_of(&meta),
                };
                add(meta.location, Some(listed));
            }
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                return Ok(());
            }
        }
    }
}

/// Azure's listings give the tag without the quotes that its replies have.
fn version_of(meta: &ObjectMeta) -> Option<String> {
    Some(meta.e_tag.as_ref()?.trim_matches('"').into())
}

impl Fetch for StoredObject {
    fn client(&self) -> &Client {
        &self.client
    }

    fn get(&self, request: Request) -> BoxFuture<'_, std::result::Result<Option<Reply>, Failure>> {
        let options = GetOptions {
            range: request.range.map(Into::into),
            if_none_match: request.known_version.map(|tag| format!("\"{tag}\"")),
            ..GetOptions::default()
        };
        Box::pin(async move {
            let found = match self.bucket.get_opts(&self.path, options).await {
                Ok(found) => found,
                Err(StoreError::NotModified { .. }) => return Ok(None),
                Err(StoreError::NotFound { .. }) => return Err(Failure::Missing),
                Err(error) => return Err(Failure::of(&error)),
            };
            let version = version_of(&found.meta);
            Ok(Some(Reply {
                has_ranges: version.is_some(),
                version,
                start: found.range.start,
                length: Some(found.range.end - found.range.start),
                body: found
                    .into_stream()
                    .map_err(|error| Failure::of(&error))
                    .boxed(),
            }))
        })
    }
}
