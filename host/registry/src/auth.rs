//! Reads registry credentials, and answers a registry's authentication challenge.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Response, Url, header::WWW_AUTHENTICATE};
use serde::Deserialize;

use crate::{
    Error, Repository,
    client::{DOCUMENT_BYTES, canonical_host},
};

/// A secret that proves an identity to a registry.
#[derive(Clone, PartialEq, Eq)]
pub enum Credential {
    /// A user name and a password.
    Password(String, String),
    /// An OAuth 2 refresh token, which Docker calls an identity token.
    RefreshToken(String),
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(..)")
    }
}

impl Credential {
    /// Returns the entries of a pull Secret's `.dockerconfigjson` that apply to a repository, the most specific first.
    /// Returns `None` if `json` is not such a document. Credential helpers are never run.
    pub fn from_pull_secret(json: &[u8], host: &str, repository: &str) -> Option<Vec<Self>> {
        #[derive(Deserialize)]
        struct Document {
            auths: BTreeMap<String, Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            auth: Option<String>,
            username: Option<String>,
            password: Option<String>,
            identitytoken: Option<String>,
        }
        let read = |entry: Entry| {
            let joined = entry.auth.and_then(|auth| String::from_utf8(BASE64_STANDARD.decode(auth.trim()).ok()?).ok());
            let joined = joined.as_ref().and_then(|text| text.split_once(':'));
            let pair = joined.map(|(user, password)| (user.to_owned(), password.trim_end_matches('\n').to_owned()));
            let password =
                pair.or(entry.username.zip(entry.password)).map(|(user, password)| Self::Password(user, password));
            entry.identitytoken.filter(|token| !token.is_empty()).map(Self::RefreshToken).or(password)
        };
        let Document { auths } = serde_json::from_slice(json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json)).ok()?;
        let matching = auths.into_iter().rev().filter(|(key, _)| covers(key, host, repository));
        Some(matching.filter_map(|(_, entry)| read(entry)).collect())
    }
}

/// Returns true if a key of `auths` applies to a repository. As in the kubelet, `*` stands for one label of the host,
/// and a path limits the key to the repositories under that path.
fn covers(key: &str, host: &str, repository: &str) -> bool {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).to_ascii_lowercase();
    let (pattern, path) = key.split_once('/').unwrap_or((&key, ""));
    let pattern: Vec<_> = canonical_host(pattern).split('.').collect();
    let host: Vec<_> = canonical_host(host).split('.').collect();
    let path = path.trim_end_matches('/');
    pattern.len() == host.len()
        && pattern.iter().zip(host).all(|(wanted, label)| *wanted == "*" || *wanted == label)
        && (matches!(path, "" | "v1" | "v2") || format!("{repository}/").starts_with(&format!("{path}/")))
}

impl Repository {
    /// Returns the `Authorization` header value that answers a 401 response.
    pub(crate) async fn authorize(&self, refusal: &Response, credential: Option<&Credential>) -> Result<String, Error> {
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default());
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return match credential {
                Some(Credential::Password(user, password)) => {
                    Ok(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
                }
                _ => Err(self.auth_error(401)),
            };
        };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = self.check_url(realm, "token service")?;
        let scope = parameter("scope").unwrap_or_else(|| format!("repository:{}:pull", self.name));
        let mut fields: Vec<_> = scope.split(' ').map(|scope| ("scope", scope.to_owned())).collect();
        fields.extend(parameter("service").map(|service| ("service", service)));
        self.token(realm, fields, credential).await.map(|token| format!("Bearer {token}"))
    }

    async fn token(
        &self,
        realm: Url,
        mut fields: Vec<(&str, String)>,
        credential: Option<&Credential>,
    ) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct TokenResponse {
            token: Option<String>,
            access_token: Option<String>,
        }
        let request = match credential {
            None => self.client.get(realm).query(&fields),
            Some(Credential::Password(user, password)) => {
                self.client.get(realm).query(&fields).basic_auth(user, Some(password))
            }
            Some(Credential::RefreshToken(token)) => {
                let grant =
                    [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "celld-operator")];
                fields.extend(grant.map(|(name, value)| (name, value.to_owned())));
                self.client.post(realm).form(&fields)
            }
        };
        let response = request.send().await.map_err(|error| Error::transport(error, self.timeout))?;
        let body = self.read(self.check_status(response, "token service").await?, "token", DOCUMENT_BYTES).await?;
        let grant =
            serde_json::from_slice::<TokenResponse>(&body).ok().and_then(|grant| grant.token.or(grant.access_token));
        grant.ok_or_else(|| Error::Unusable("its token service gave no token".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_key_covers_its_own_registry_and_no_other() {
        for key in ["r.example.com", "https://R.example.com/v1/", "*.example.com", "r.example.com/team"] {
            assert!(covers(key, "r.example.com", "team/policy"), "{key}");
        }
        for key in ["example.com", "r.example.com:5000", "*.com", "r.example.com/te", "r.example.com.evil.example"] {
            assert!(!covers(key, "r.example.com", "team/policy"), "{key}");
        }
        assert!(covers("https://index.docker.io/v1/", "docker.io", "team/policy"));
    }
}
