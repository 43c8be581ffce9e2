//! Answers a registry's authentication challenge.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Response, Url, header::WWW_AUTHENTICATE};
use serde::Deserialize;

use crate::{Error, Repository, client::DOCUMENT_BYTES};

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
        let scope = match parameter("scope") {
            // A push begins with a read, whose challenge names only `pull`. Some registries answer a write under such a
            // token with 403, and give no second challenge.
            _ if self.is_for_push => format!("repository:{}:pull,push", self.name),
            Some(scope) => scope,
            None => format!("repository:{}:pull", self.name),
        };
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
