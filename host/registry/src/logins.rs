//! Chooses the credentials for a repository from a pull Secret, or from Docker's `config.json`.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use celld_text::matches_pattern;
use serde::Deserialize;

use crate::{Credential, client::canonical_host};

/// The `auths` of a Docker configuration: credentials by registry.
#[derive(Default, Deserialize)]
pub struct Logins(BTreeMap<String, Login>);

#[derive(Deserialize)]
struct Login {
    /// The user name and the password, joined by a colon and encoded as Base64.
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
}

/// A key of `auths`, without its scheme and its API version.
struct Key {
    host: String,
    /// The start of the names of the repositories that the key is for. It is empty for a whole registry.
    path: String,
}

impl Logins {
    /// Reads the `.dockerconfigjson` of a pull Secret. Returns `None` if `json` is not such a document.
    pub fn from_docker_config_json(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Document {
            auths: Logins,
        }
        let document: Document = serde_json::from_slice(json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json)).ok()?;
        Some(document.auths)
    }

    /// Returns the credentials that the kubelet would try, the most specific first. A `*` in a key stands for any part of
    /// one label of the host, and the ports must be equal.
    pub fn by_kubelet_rules(&self, host: &str, repository: &str) -> Vec<Credential> {
        let logins = self.most_specific_first();
        let matching = logins.iter().filter(|(key, _)| key.matches_host(host) && key.covers(repository));
        matching.filter_map(|(_, login)| login.credential()).collect()
    }

    /// Returns the credential that Docker would use: that of the whole registry or, if there is none, of any key with this
    /// host. The credentials for the repository's own path follow it. Docker ignores those, but Podman saves them.
    pub fn by_docker_rules(&self, host: &str, repository: &str) -> Vec<Credential> {
        let mut logins = self.most_specific_first();
        logins.retain(|(key, _)| key.host == canonical_host(host));
        if logins.iter().any(|(key, _)| key.covers(repository)) {
            logins.retain(|(key, _)| key.covers(repository));
        }
        logins.sort_by_key(|(key, _)| !key.path.is_empty());
        logins.iter().filter_map(|(_, login)| login.credential()).collect()
    }

    fn most_specific_first(&self) -> Vec<(Key, &Login)> {
        let mut logins: Vec<_> = self.0.iter().map(|(key, login)| (Key::parse(key), login)).collect();
        // In reverse order, a longer path comes before its prefix, and a letter comes before `*`.
        logins.sort_by(|(a, _), (b, _)| b.host.cmp(&a.host).then(b.path.cmp(&a.path)));
        logins
    }
}

impl Login {
    fn credential(&self) -> Option<Credential> {
        if let Some(token) = self.identitytoken.as_ref().filter(|token| !token.is_empty()) {
            return Some(Credential::RefreshToken(token.clone()));
        }
        if let Some(credential) = self.auth.as_deref().and_then(decode_auth) {
            return Some(credential);
        }
        let user = self.username.clone().filter(|user| !user.is_empty())?;
        Some(Credential::Password(user, self.password.clone()?))
    }
}

fn decode_auth(auth: &str) -> Option<Credential> {
    // The `base64` program wraps long lines, and some tools leave out the padding.
    let bytes = BASE64_STANDARD_NO_PAD.decode(auth.replace(['\n', '\r', ' ', '='], "")).ok()?;
    let (user, password) = str::from_utf8(&bytes).ok()?.split_once(':')?;
    Some(Credential::Password(user.to_owned(), password.trim_end_matches('\n').to_owned()))
}

impl Key {
    fn parse(key: &str) -> Self {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest).to_ascii_lowercase();
        let (host, path) = key.split_once('/').unwrap_or((&key, ""));
        let path = match path.split_once('/').unwrap_or((path, "")) {
            ("v1" | "v2", rest) => rest,
            _ => path,
        };
        Self { host: canonical_host(host).to_owned(), path: path.to_owned() }
    }

    fn matches_host(&self, host: &str) -> bool {
        let (pattern, wanted_port) = self.host.rsplit_once(':').unwrap_or((&self.host, ""));
        let host = canonical_host(host);
        let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
        port == wanted_port
            && pattern.split('.').count() == name.split('.').count()
            && pattern.split('.').zip(name.split('.')).all(|(pattern, label)| matches_pattern(pattern, label))
    }

    fn covers(&self, repository: &str) -> bool {
        format!("{repository}/").starts_with(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Credential, Logins};

    /// Returns logins whose user names are their keys.
    fn logins(keys: &[&str]) -> Logins {
        let auths: Value = keys.iter().map(|key| (*key, json!({"username": key, "password": "p"}))).collect();
        serde_json::from_value(auths).expect("valid logins")
    }

    fn credentials(keys: &[&str]) -> Vec<Credential> {
        keys.iter().map(|key| Credential::Password((*key).to_owned(), "p".to_owned())).collect()
    }

    #[test]
    fn a_key_matches_by_the_rules_of_the_kubelet_and_of_docker() {
        // Each row has a key, a host, and whether the kubelet and Docker use the key for `team/policy` there.
        for (key, host, kubelet, docker) in [
            ("r.example.com", "r.example.com", true, true),
            ("https://R.example.com/v1/", "r.example.com", true, true),
            ("http://r.example.com:5000", "r.example.com:5000", true, true),
            ("https://index.docker.io/v1/", "docker.io", true, true),
            ("[::1]:5000", "[::1]:5000", true, true),
            ("r.example.com/team/", "r.example.com", true, true),
            ("r.example.com/te", "r.example.com", true, true),
            ("https://r.example.com/v2/team", "r.example.com", true, true),
            ("r.example.com/v2/other", "r.example.com", false, true),
            ("r.example.com/te/", "r.example.com", false, true),
            ("*.example.com", "r.example.com", true, false),
            ("*-docker.pkg.dev", "europe-docker.pkg.dev", true, false),
            ("*.dkr.ecr.*.amazonaws.com", "1.dkr.ecr.us-east-1.amazonaws.com", true, false),
            ("*-docker.pkg.dev", "europe-npm.pkg.dev", false, false),
            ("r.example.*", "r.example.com:5000", false, false),
            ("*.com", "r.example.com", false, false),
            ("example.com", "r.example.com", false, false),
            ("r.example.com:5000", "r.example.com", false, false),
            ("r.example.com", "r.example.com.other.example", false, false),
        ] {
            let logins = logins(&[key]);
            assert_eq!(!logins.by_kubelet_rules(host, "team/policy").is_empty(), kubelet, "{key} {host}");
            assert_eq!(!logins.by_docker_rules(host, "team/policy").is_empty(), docker, "{key} {host}");
        }
    }

    #[test]
    fn the_kubelet_starts_with_the_longest_path_and_docker_with_the_whole_registry() {
        let logins = logins(&["*.io", "https://r.io/team", "r.io", "r.io/other"]);
        assert_eq!(logins.by_kubelet_rules("r.io", "team/a"), credentials(&["https://r.io/team", "r.io", "*.io"]));
        assert_eq!(logins.by_docker_rules("r.io", "team/a"), credentials(&["r.io", "https://r.io/team"]));
    }

    #[test]
    fn every_way_of_writing_a_password_is_read() {
        for login in [
            json!({"auth": "dXNlcjpwYTpzcw=="}),
            json!({"auth": "dXNlcjpwYTpzcw"}),
            json!({"auth": "dXNlcjpw\nYTpzcwo=\n"}),
            json!({"auth": "dXNlcjpwYTpzcw==", "username": "other", "password": "other", "identitytoken": ""}),
            json!({"auth": "", "username": "user", "password": "pa:ss"}),
        ] {
            let document = format!("\u{feff}{}", json!({"auths": {"r.io": login}}));
            let logins = Logins::from_docker_config_json(document.as_bytes()).expect("a valid document");
            assert_eq!(logins.by_kubelet_rules("r.io", "a"), [Credential::Password("user".into(), "pa:ss".into())]);
        }
    }
}
