//! How registries are reached, and whose signature a plugin from one needs.

use std::{
    fs::File,
    path::{Path, PathBuf},
    str::FromStr,
};

use celld_registry::{PublicKey, Reference};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Pems, Span};

/// What differs for one registry. Without an entry, it is reached over HTTPS with the system's certificates.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Registry {
    /// Certificates to trust beside the system's.
    pub ca: Option<Pem>,
    /// Speaks to it without TLS.
    pub plain_http: bool,
    /// Tried in order before the registry itself: a host, with a path to put before the repository if it needs one.
    #[schemars(with = "Vec<String>")]
    pub mirrors: Vec<Mirror>,
    /// The time for one request; 30s by default.
    pub timeout: Option<Span>,
}

/// Who must have signed a plugin that comes from a registry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Signatures {
    /// Cosign public keys. A signature by any one of them is enough.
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
    /// The file, unless this is the text itself.
    pub(super) fn file(&self, folder: &Path) -> Option<PathBuf> {
        (!self.0.contains("-----BEGIN ")).then(|| folder.join(&self.0))
    }

    /// Replaces a path with the file's text, which is taken from `known` or added to it.
    pub(super) fn resolve(&mut self, folder: &Path, known: &mut Pems) -> Result<(), String> {
        let Some(file) = self.file(folder) else { return Ok(()) };
        let read = || File::open(&file).map_err(Into::into).and_then(celld_manifest::read_text);
        let text = known.get(&file).cloned().map_or_else(read, Ok);
        self.0 =
            text.map_err(|error| format!("cannot read {}: {error}; give PEM text, or a file's path", file.display()))?;
        known.insert(file, self.0.clone());
        Ok(())
    }
}

impl Signatures {
    /// Every key; none if any entry is not a public key.
    pub fn keys(&self) -> Option<Vec<PublicKey>> {
        let keys: Option<Vec<_>> = self.public_keys.iter().map(|pem| PublicKey::from_pem(&pem.0)).collect();
        keys.map(|keys| keys.concat()).filter(|keys| !keys.is_empty())
    }
}

impl Mirror {
    /// The same thing, at the mirror.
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
