//! Parses and prints references to artifacts in a registry.

use std::{fmt, str::FromStr};

use crate::ManifestDigest;

/// A reference of the form `host/repository`, with a tag, a digest, both or neither. There is no default host.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde_with::DeserializeFromStr)]
pub struct Reference {
    /// The registry's host, with its port if it has one.
    pub host: String,
    /// The path of the repository within the registry.
    pub repository: String,
    /// The tag, if the reference has one.
    pub tag: Option<String>,
    /// The manifest's digest, if the reference has one.
    pub digest: Option<ManifestDigest>,
}

impl Reference {
    /// Returns true if the text is a host name or an address, with or without a port.
    pub fn is_host(text: &str) -> bool {
        text.bytes().all(|b| b.is_ascii_alphanumeric() || b".-:[]".contains(&b))
            && reqwest::Url::parse(&format!("https://{text}/")).is_ok()
    }

    /// Returns true if the text is a repository path that registries accept.
    pub fn is_repository(text: &str) -> bool {
        let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(is_alphanumeric)
                && part.ends_with(is_alphanumeric)
                && part.chars().all(|c| is_alphanumeric(c) || "._-".contains(c))
        };
        text.len() <= 255 && text.split('/').all(is_part)
    }
}

impl FromStr for Reference {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let text = text.strip_prefix("oci://").unwrap_or(text);
        if text.contains("://") {
            return Err("a reference has no scheme; write it like registry.example.com/policies/name");
        }
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let digest = digest.map(str::parse).transpose()?.map(ManifestDigest);
        let is_registry = |host: &str| Self::is_host(host) && (host.contains(['.', ':']) || host == "localhost");
        let (host, path) = name
            .split_once('/')
            .filter(|(host, _)| is_registry(host))
            .ok_or("this names no registry; write it like registry.example.com/policies/name")?;
        let (repository, tag) = path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag)));
        if !Self::is_repository(repository) {
            return Err("this is not a repository's name; use lower-case letters, digits, dots, dashes and slashes");
        }
        let is_tag = |tag: &str| {
            (1..=128).contains(&tag.len())
                && !tag.starts_with(['.', '-'])
                && tag.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        };
        if !tag.is_none_or(is_tag) {
            return Err("this is not a tag; use up to 128 letters, digits, dots, dashes and underscores");
        }
        Ok(Self {
            host: host.to_ascii_lowercase(),
            repository: repository.to_owned(),
            tag: tag.map(str::to_owned),
            digest,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_reads_back_as_it_was_written() {
        let pinned = format!("[::1]:5000/a/b-c:v1.2@sha256:{}", "0".repeat(64));
        for text in ["localhost/a", "registry.example.com:443/a/b:Tag_1", &pinned] {
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_reference_that_could_alter_the_url_is_refused() {
        for text in
            ["a/b", "r.example/../x", "r.example/a?b", "user@r.example/a", "r.example/a:b/c", "https://r.example/a"]
        {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
