//! Supports a kubeconfig user with `auth-provider: oidc`.
//!
//! kubectl renews an expired token, because it also saves the result. Many providers accept a refresh token only once, so
//! a renewal that was not saved would log the user out. The client gets each token by running this program as a credential
//! plugin, which lets a long command outlast its first token.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use serde_json::{Value, json};

use super::{ClusterFlags, NoCluster};
use crate::output::print_json;

const CREDENTIAL_VERSION: &str = "client.authentication.k8s.io/v1";
/// kubectl renews a token that has less than this time left.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// If the user has the OIDC provider, replaces the provider with a call of the hidden command `oidc-token`.
pub(super) fn replace_provider(user: &mut AuthInfo, flags: &ClusterFlags, context: &str) -> Result<()> {
    if user.auth_provider.take_if(|provider| provider.name == "oidc").is_some() {
        // A failure is reported here, because the client would bury the message in the details of the plugin's process.
        credential(flags)?;
        let arguments = [vec!["oidc-token".to_owned()], selecting_flags(flags.kubeconfig.as_deref(), context)].concat();
        let exec = json!({"apiVersion": CREDENTIAL_VERSION, "command": env::current_exe()?, "args": arguments});
        user.exec = Some(serde_json::from_value(exec)?);
    }
    Ok(())
}

pub fn print_token(flags: &ClusterFlags) -> Result<()> {
    print_json(&credential(flags)?)
}

/// Returns the user's ID token as an `ExecCredential`. If the token has expired, kubectl renews it first.
fn credential(flags: &ClusterFlags) -> Result<Value> {
    if let Some(credential) = valid_credential(flags)? {
        return Ok(credential);
    }
    let context = flags.select()?.ok_or(NoCluster)?.context;
    // Any request makes kubectl renew the token. It prints its own errors.
    Command::new("kubectl")
        .args(selecting_flags(flags.kubeconfig.as_deref(), &context))
        .args(["get", "--raw=/version", "--request-timeout=20s"])
        .stdout(Stdio::null())
        .status()
        .context("the OIDC token has expired, and kubectl cannot be run to renew it; put kubectl on the PATH")?;
    valid_credential(flags)?
        .context("the OIDC token has expired, and kubectl could not renew it; log in to the cluster again")
}

fn valid_credential(flags: &ClusterFlags) -> Result<Option<Value>> {
    let provider = flags.select()?.ok_or(NoCluster)?.user.auth_provider;
    let Some(token) = provider.and_then(|mut provider| provider.config.remove("id-token")) else { return Ok(None) };
    let Some(expiry) = expiry(&token).filter(|expiry| *expiry > Timestamp::now() + RENEWAL_MARGIN) else {
        return Ok(None);
    };
    let status = json!({"token": token, "expirationTimestamp": expiry});
    Ok(Some(json!({"apiVersion": CREDENTIAL_VERSION, "kind": "ExecCredential", "status": status})))
}

fn expiry(token: &str) -> Option<Timestamp> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Timestamp::from_duration(SignedDuration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?).ok()
}

fn selecting_flags(kubeconfig: Option<&Path>, context: &str) -> Vec<String> {
    let mut flags = vec![format!("--context={context}")];
    flags.extend(kubeconfig.map(|file| format!("--kubeconfig={}", file.display())));
    flags
}
