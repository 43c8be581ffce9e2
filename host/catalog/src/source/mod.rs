//! Reads components from files, ConfigMaps and registries. A component is used only if it matches its pinned digest.

mod cache;
mod oci;
mod packed;

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use celld_registry::{Credential, Reference};
use celld_sandbox::{Bytes, Limit};
use futures::future::BoxFuture;

pub use self::{
    cache::Cache,
    oci::Puller,
    packed::{pack, unpack},
};
use crate::{ComponentDigest, config::ConfigMapSource};

/// Reads ConfigMaps and registry credentials for the loader. The operator and the commands read them differently.
pub trait SourceProvider: Send + Sync {
    /// Returns the bytes under one key of a ConfigMap in the operator's namespace.
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>>;

    /// Returns the current credentials for a repository, and an error message if some credentials could not be read.
    fn credentials<'a>(
        &'a self,
        reference: &'a Reference,
        pull_secrets: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)>;
}

/// Why a ConfigMap or a Secret in the operator's namespace cannot be read. `title` is its kind, namespace and name.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields hold")]
pub enum ObjectError {
    #[error("{title} does not exist; create it")]
    NotFound { title: String },
    #[error("cannot read {title}: {cause}")]
    Request { title: String, cause: String },
    #[error("the ConfigMap {name} has no key {key}; name one of [{}]", keys.join(", "))]
    MissingKey { name: String, key: String, keys: Vec<String> },
    #[error("the Secret {name} has no valid .dockerconfigjson; make it with `kubectl create secret docker-registry`")]
    NotPullSecret { name: String },
    #[error("cannot read the ConfigMap {name}: {cause}. You can also name the plugin by file")]
    NoCluster { name: String, cause: String },
}

/// Why a source returned no component.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// A file cannot be read.
    #[error("cannot read {0}: {1}")]
    File(PathBuf, std::io::Error),
    /// A ConfigMap cannot be read.
    #[error(transparent)]
    ConfigMap(ObjectError),
    /// The registry failed, and so did each of its mirrors.
    #[error("cannot pull it from {0}")]
    Pull(String),
    /// The bytes start like gzip, but cannot be decompressed.
    #[error("it is damaged gzip ({0}); make it again with `celld-operator plugin configmap`")]
    Gzip(std::io::Error),
    /// The component does not have the configured digest.
    #[error(
        "its digest is {actual} and not {expected}; correct the file or the digest, which is that of the uncompressed component"
    )]
    Digest {
        /// The digest in the configuration.
        expected: ComponentDigest,
        /// The digest of the bytes that were read.
        actual: ComponentDigest,
    },
    /// The component is too large.
    #[error(transparent)]
    Limit(#[from] Limit),
}

/// Reads a component file, plain or gzip.
pub fn read_file(path: &Path, limit: Bytes) -> Result<Vec<u8>, SourceError> {
    let unreadable = |error| SourceError::File(path.to_owned(), error);
    let file = File::open(path).map_err(unreadable)?;
    let bytes = packed::read_within(file, limit).map_err(unreadable)?;
    unpack(bytes, limit)
}

/// Fails if a digest is expected and the actual digest is different.
pub(crate) fn verify(expected: Option<ComponentDigest>, actual: ComponentDigest) -> Result<(), SourceError> {
    match expected {
        Some(expected) if expected != actual => Err(SourceError::Digest { expected, actual }),
        _ => Ok(()),
    }
}
