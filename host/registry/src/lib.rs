//! Pulls and verifies WebAssembly components in OCI registries. Everything that is fetched by digest is checked against
//! that digest.
//!
//! This crate implements the distribution protocol itself, because `oci-client` has no size cap and hides `Retry-After`
//! and redirects.

mod auth;
mod client;
mod digest;
mod error;
mod logins;
mod manifest;
mod pull;
mod reference;
mod referrers;
mod signature;
mod tls;

pub use auth::Credential;
pub use client::{Connection, Repository};
pub use digest::{ManifestDigest, Sha256};
pub use error::Error;
pub use logins::Logins;
pub use manifest::{Descriptor, MANIFEST_TYPE, Manifest, WASM_LAYER};
pub use reference::Reference;
pub use signature::PublicKey;
pub use tls::install_tls_provider;
