//! Finds the credentials that `docker login` has stored.

use std::{collections::BTreeMap, env, fs::File, io, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use celld_registry::{Credential, Logins, Reference};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde::Deserialize;
use serde_json::json;

/// The name under which Docker keeps the login for Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<Logins>,
    /// The credential helpers for single registries.
    cred_helpers: Option<BTreeMap<String, String>>,
    /// The credential helper for all other registries.
    creds_store: Option<String>,
}

/// Returns the credentials for a repository, starting with the one that Docker would use. The second value says why some
/// could not be read.
pub fn credentials(reference: &Reference) -> (Vec<Credential>, Option<String>) {
    let Reference { host, repository, .. } = reference;
    let config = match read_config() {
        Ok(config) => config,
        Err(error) => return (Vec::new(), Some(format!("{error:#}"))),
    };
    let mut credentials = config.auths.unwrap_or_default().by_docker_rules(host, repository);
    let server = if ["docker.io", "index.docker.io"].contains(&host.as_str()) { DOCKER_HUB } else { host };
    let helper = config.cred_helpers.and_then(|mut helpers| helpers.remove(server)).or(config.creds_store);
    if let Some(helper) = helper.filter(|helper| !helper.is_empty()) {
        match run_helper(&helper, server) {
            Ok(credential) => credentials.insert(0, credential),
            Err(error) => return (credentials, Some(error.to_string())),
        }
    }
    (credentials, None)
}

fn read_config() -> Result<DockerConfig> {
    let named = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(folder) = named.or_else(|| Some(env::home_dir()?.join(".docker"))) else {
        return Ok(DockerConfig::default());
    };
    let file = folder.join("config.json");
    let text = match File::open(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(DockerConfig::default()),
        opened => opened.map_err(Into::into).and_then(celld_manifest::read_text),
    };
    let text = text.with_context(|| format!("cannot read {}", file.display()))?;
    // The parser's message is left out, because it may quote a secret.
    serde_json::from_str(&text)
        .map_err(|error| anyhow!("{} is not a valid Docker configuration, at line {}", file.display(), error.line()))
}

fn run_helper(helper: &str, server: &str) -> Result<Credential> {
    // The library runs a helper only by way of a configuration that names it.
    let config = json!({"credsStore": helper}).to_string();
    match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Credential::Password(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => Ok(Credential::RefreshToken(token)),
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err(anyhow!("docker-credential-{helper} cannot be run; put it on the PATH"))
        }
        // The helper's output is left out, because it may contain a secret.
        Err(_) => Err(anyhow!("the credential helper {helper} has no credentials for {server}, or failed")),
    }
}
