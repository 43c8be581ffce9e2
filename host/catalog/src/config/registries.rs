//! Configures how registries are reached, and who must have signed a plugin from a registry.

use std::{
    fs::File,
    path::{Path, PathBuf},
    str::FromStr,
};

use celld_registry::{PublicKey, Reference};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Pems, Span};

/// The settings of one registry. A registry without settings is reached over HTTPS with the system's certificates.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Registry {
    /// CA certificates to trust in addition to the system's certificates.
    pub ca: Option<Pem>,
    /// If true, the registry is reached without TLS.
    pub plain_http: bool,
    /// Mirrors that are tried in order before the registry. Each is a host, with an optional path prefix for
    /// repositories.
    #[schemars(with = "Vec<String>")]
    pub mirrors: Vec<Mirror>,
    /// The timeout of one request. The default is 30s.
    pub timeout: Option<Span>,
}

/// Who must have signed a plugin that comes from a registry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Signatures {
    /// The trusted cosign public keys. A signature by any one of the keys is enough.
    #[schemars(length(min = 1))]
    pub public_keys: Vec<Pem>,
}

/// PEM text, or the path of a file that holds it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Pem(pub String);

/// Another registry that has the same repositories.
#[derive(Clone, Debug, serde_with::DeserializeFromStr)]
pub struct Mirror {
    host: String,
    prefix: String,
}

impl Pem {
    /// Returns the path of the file, or `None` if the value is PEM text.
    pub(super) fn file(&self, folder: &Path) -> Option<PathBuf> {
        (!self.0.contains("-----BEGIN ")).then(|| folder.join(&self.0))
    }

    /// Replaces a path with the file's text, which is taken from `known` or added to it.
    pub(super) fn resolve(&mut self, folder: &Path, known: &mut Pems) -> Result<(), String> {
        let Some(file) = self.file(folder) else { return Ok(()) };
        let text = match known.get(&file) {
            Some(text) => Ok(text.clone()),
            None => File::open(&file).map_err(Into::into).and_then(celld_manifest::read_text),
        };
        self.0 =
            text.map_err(|error| format!("cannot read {}: {error}; give PEM text, or a file's path", file.display()))?;
        known.insert(file, self.0.clone());
        Ok(())
    }
}

impl Signatures {
    /// Returns every key, or `None` if there is no key or any entry is not a public key.
    pub fn keys(&self) -> Option<Vec<PublicKey>> {
        let keys: Option<Vec<_>> = self.public_keys.iter().map(|pem| PublicKey::from_pem(&pem.0)).collect();
        keys.map(|keys| keys.concat()).filter(|keys| !keys.is_empty())
    }
}

impl Mirror {
    /// Returns the reference to the same artifact at this mirror.
    pub(crate) fn redirect(&self, reference: &Reference) -> Reference {
        Reference {
            host: self.host.clone(),
            repository: format!("{}{}", self.prefix, reference.repository),
            ..reference.clone()
        }
    }
}

impl FromStr for Mirror {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_end_matches('/');
        let (host, path) = text.split_once('/').map_or((text, None), |(host, path)| (host, Some(path)));
        if !Reference::is_host(host) || !path.is_none_or(Reference::is_repository) {
            return Err("this is not a mirror; write a host with no scheme, such as mirror.example.com/proxy");
        }
        Ok(Self { host: host.to_ascii_lowercase(), prefix: path.map(|path| format!("{path}/")).unwrap_or_default() })
    }
}
