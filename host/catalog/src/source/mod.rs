//! Where components come from. Whatever is handed on matches the digest that pins it.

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

/// What loading needs from the place where it runs.

pub trait SourceProvider: Send + Sync {
    /// The bytes under one key of a ConfigMap in the operator's namespace.
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>>;

    /// The credentials for a repository, as they are now, and a sentence on any that could not be read.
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
    #[error(
        "it is in the ConfigMap {name}, and there is no cluster to read that from; set KUBECONFIG, or name the plugin by file"
    )]
    NoCluster { name: String },
}

/// Why a source gave no component.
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
    /// The bytes start like gzip, and are not.
    #[error("it is damaged gzip ({0}); make it again with `celld-operator plugin configmap`")]
    Gzip(std::io::Error),
    /// The component is not the one that is named.
    #[error(
        "its digest is {actual} and not {expected}; correct the file or the digest, which is that of the uncompressed component"
    )]
    Digest {
        /// What the configuration says.
        expected: ComponentDigest,
        /// What the bytes have.
        actual: ComponentDigest,
    },
    /// It is too large.
    #[error(transparent)]
    Limit(#[from] Limit),
}

/// Reads a component file, plain or gzip.
pub fn read_file(path: &Path, limit: Bytes) -> Result<Vec<u8>, SourceError> {
    let unreadable = |error| SourceError::File(path.to_owned(), error);
    unpack(packed::read_within(File::open(path).map_err(unreadable)?, limit).map_err(unreadable)?, limit)
}

/// Fails if a digest is expected, and this is another.
pub(crate) fn verify(expected: Option<ComponentDigest>, actual: ComponentDigest) -> Result<(), SourceError> {
    expected
        .filter(|expected| *expected != actual)
        .map_or(Ok(()), |expected| Err(SourceError::Digest { expected, actual }))
}
